package phpstate

import (
	"cmp"
	"math"
	"strings"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/runctl/runctl/internal/phpserial"
	"github.com/runctl/runctl/internal/store"
)

const (
	// maxCachedBytes bounds the text of the cached rows, beyond the latest one.
	maxCachedBytes = 64 << 20
	// versionOverhead keeps very many tiny rows within that bound too.
	versionOverhead = 1 << 10
	// keptVersions lets reads that began before a commit still find their row.
	keptVersions = 3
)

// A Cache remembers what rows' bytes decode to. It never saves a read of the
// database, so it cannot be stale. It is safe for concurrent use.
type Cache struct {
	charset store.Charset

	mu      sync.Mutex
	rows    *simplelru.LRU[store.Key, []*version] // newest first
	bytes   int
	decodes prometheus.Counter
}

type version struct {
	text  string
	state func() (*State, error)
	// known is what state returned, if it has.
	known *State
}

// NewCache returns an empty cache for rows that travel in charset. reg may be nil.
func NewCache(charset store.Charset, reg prometheus.Registerer) *Cache {
	c := &Cache{charset: charset}
	c.rows, _ = simplelru.NewLRU(math.MaxInt, func(_ store.Key, versions []*version) { c.bytes -= weigh(versions) })
	c.decodes = promauto.With(reg).NewCounter(prometheus.CounterOpts{
		Name: "runctl_agents_api_decodes_total", Help: "Times that agents-api's state row was decoded, because another process had written it.",
	})
	promauto.With(reg).NewGaugeFunc(prometheus.GaugeOpts{
		Name: "runctl_agents_api_row_bytes", Help: "The size of the largest of agents-api's state rows in recent use.",
	}, c.largest)
	return c
}

// Get returns the state in a row, which is empty if there is no row. A clone of
// it may be put back as the row's value.
func (c *Cache) Get(tx *store.Tx, key store.Key) (*State, error) {
	value, err := tx.Value(key)
	if value == nil {
		return c.empty(key), err
	}
	if s, ok := value.(*State); ok {
		return s, nil
	}
	return c.Decode(key, value.Encode())
}

// Decode returns the state in a row's bytes, or fails with [store.ErrCorrupt].
func (c *Cache) Decode(key store.Key, text string) (*State, error) {
	s, err := c.version(key, text).state()
	if err != nil {
		return nil, store.Corrupt(key, err.Error())
	}
	return s, nil
}

func (c *Cache) empty(key store.Key) *State {
	return &State{encoded: func(text string, s *State) string {
		if !c.charset.Carries(text) {
			text = phpserial.Escape(text, c.charset.Carries)
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.add(key, &version{text, func() (*State, error) { return s, nil }, s})
		return text
	}}
}

func (c *Cache) version(key store.Key, text string) *version {
	c.mu.Lock()
	defer c.mu.Unlock()
	versions, _ := c.rows.Get(key)
	var earlier *State
	for _, v := range versions {
		if v.text == text {
			// Calls that shared a read share its string, and a string is
			// compared with itself at no cost.
			v.text = text
			return v
		}
		earlier = cmp.Or(earlier, v.known)
	}
	earlier = cmp.Or(earlier, c.empty(key))
	v := &version{text: text}
	v.state = sync.OnceValues(func() (*State, error) {
		c.decodes.Inc()
		s, err := decode(unescape(text), earlier)
		c.mu.Lock()
		defer c.mu.Unlock()
		if err == nil {
			v.known = s
		}
		return s, err
	})
	c.add(key, v)
	return v
}

// unescape lets entries be compared by their bytes, however they were stored.
func unescape(text string) string {
	if !strings.Contains(text, ";S:") && !strings.Contains(text, "{S:") {
		return text
	}
	return phpserial.Escape(text, func(string) bool { return true })
}

func (c *Cache) add(key store.Key, v *version) {
	older, _ := c.rows.Peek(key)
	versions := append([]*version{v}, older[:min(len(older), keptVersions-1)]...)
	c.bytes += weigh(versions) - weigh(older)
	c.rows.Add(key, versions)
	for c.bytes > maxCachedBytes && c.rows.Len() > 1 {
		c.rows.RemoveOldest()
	}
}

func weigh(versions []*version) (bytes int) {
	for _, v := range versions {
		bytes += len(v.text) + versionOverhead
	}
	return bytes
}

func (c *Cache) largest() float64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	largest := 0
	for _, versions := range c.rows.Values() {
		largest = max(largest, len(versions[0].text))
	}
	return float64(largest)
}
