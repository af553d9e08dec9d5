package session

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/runctl/runctl/internal/phpserial"
	"github.com/runctl/runctl/internal/wordpress"
)

// Errors of [ParseOwner] and [ParseWorkspace].
var (
	ErrInvalidOwner     = errors.New("Runctl-Owner must be type:key, such as user:7")
	ErrInvalidWorkspace = errors.New("Runctl-Workspace must be type:id, such as team:42")
)

// MaxID is the length in bytes of the longest id, owner key or lease name.
const MaxID = 255

// CleanID trims the spaces that PHP would, and checks that the rest can be an
// id. The error completes a sentence that begins with the field's name.
func CleanID(text string) (string, error) {
	id := phpserial.Trim(text)
	switch {
	case id == "":
		return "", errors.New("is empty")
	case len(id) > MaxID:
		return "", fmt.Errorf("is longer than %d bytes", MaxID)
	case !utf8.ValidString(id):
		return "", errors.New("is not valid UTF-8")
	case strings.ContainsFunc(id, unicode.IsControl), strings.Contains(text, "\x00"):
		return "", errors.New("has a control character")
	}
	return id, nil
}

// An Owner is a principal. The zero Owner is nobody: an unowned call.
type Owner struct{ Type, Key string }

// A Workspace is a group of conversations. The zero Workspace stands for the
// caller's own site.
type Workspace struct{ Type, ID string }

var (
	ownerType     = regexp.MustCompile(`^[a-z0-9_-]{1,64}$`)
	workspaceType = regexp.MustCompile(`^[a-z][a-z0-9_-]{0,63}$`)
)

// ParseOwner parses "type:key".
func ParseOwner(text string) (Owner, error) {
	kind, key, err := splitPair(text, ownerType)
	if err != nil {
		return Owner{}, fmt.Errorf("%w: %w", ErrInvalidOwner, err)
	}
	return Owner{kind, key}, nil
}

// ParseWorkspace parses "type:id".
func ParseWorkspace(text string) (Workspace, error) {
	kind, id, err := splitPair(text, workspaceType)
	if err != nil {
		return Workspace{}, fmt.Errorf("%w: %w", ErrInvalidWorkspace, err)
	}
	return Workspace{kind, id}, nil
}

func splitPair(text string, pattern *regexp.Regexp) (kind, id string, err error) {
	kind, id, ok := strings.Cut(text, ":")
	if !ok {
		return "", "", errors.New("it has no colon")
	}
	kind = strings.Map(lowerASCII, phpserial.Trim(kind))
	if !pattern.MatchString(kind) {
		return "", "", fmt.Errorf("the type does not match %s", pattern)
	}
	id, err = CleanID(id)
	if err != nil {
		return "", "", fmt.Errorf("what follows the colon %w", err)
	}
	return kind, id, nil
}

// lowerASCII is PHP's lower case. Unicode's would turn the Kelvin sign into k.
func lowerASCII(r rune) rune {
	if 'A' <= r && r <= 'Z' {
		return unicode.ToLower(r)
	}
	return r
}

// SiteWorkspace returns the workspace of a site's own conversations.
func SiteWorkspace(site wordpress.Site) Workspace {
	return Workspace{"site", strconv.FormatInt(site.ID, 10)}
}

// String returns "type:key", or "" for nobody.
func (o Owner) String() string { return joinPair(o.Type, o.Key) }

// Fingerprint is how stored state names an owner, as in agents-api: the SHA-256
// of "type:key", or "" for nobody.
func (o Owner) Fingerprint() string { return fingerprint(o.String()) }

// String returns "type:id", or "" for the zero Workspace.
func (w Workspace) String() string { return joinPair(w.Type, w.ID) }

// Fingerprint is to a workspace what [Owner.Fingerprint] is to an owner.
func (w Workspace) Fingerprint() string { return fingerprint(w.String()) }

func joinPair(kind, id string) string {
	if kind == "" {
		return ""
	}
	return kind + ":" + id
}

func fingerprint(pair string) string {
	if pair == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(pair))
	return hex.EncodeToString(sum[:])
}
