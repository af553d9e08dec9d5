package fault_test

import (
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/runctl/runctl/internal/testdb"
)

func TestGuaranteesNameTestsThatExist(t *testing.T) {
	repo := os.DirFS(testdb.Root())
	declared, named := regexp.MustCompile(`(?m)^func (Test\w+)\(`), regexp.MustCompile("`(Test\\w+)`")
	exists := map[string]bool{}
	for _, dir := range []string{"cmd", "internal", "test"} {
		err := fs.WalkDir(repo, dir, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, "_test.go") {
				return err
			}
			source, err := fs.ReadFile(repo, path)
			for _, match := range declared.FindAllSubmatch(source, -1) {
				exists[string(match[1])] = true
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}

	page, err := fs.ReadFile(repo, "docs/guarantees.md")
	if err != nil {
		t.Fatal(err)
	}
	promises := 0
	for block := range strings.SplitSeq(string(page), "\n\n") {
		if !strings.HasPrefix(block, "| promise |") {
			continue
		}
		for _, row := range strings.Split(block, "\n")[2:] {
			promises++
			tests := named.FindAllStringSubmatch(row, -1)
			if len(tests) == 0 {
				t.Errorf("no test holds %s", row)
			}
			for _, test := range tests {
				if !exists[test[1]] {
					t.Errorf("%s does not exist", test[1])
				}
			}
		}
	}
	if promises == 0 {
		t.Error("found no table of promises")
	}
}
