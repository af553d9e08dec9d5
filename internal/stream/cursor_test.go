package stream

import "testing"

func FuzzParseCursor(f *testing.F) {
	for _, seed := range []string{"s.1", "s0123abcd.12.3-0.11-4096", "s0123abcd.2.2-0", "s.01", "s.999999999999999999999", "12"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		c, err := ParseCursor(text)
		if err != nil || text == "" {
			return
		}
		if c.String() != text || c.next < 1 || len(c.open) > maxOpenRuns {
			t.Fatalf("%q gives %+v", text, c)
		}
		for i, r := range c.open {
			if r.position < 0 || r.number >= c.next || (i > 0 && r.number <= c.open[i-1].number) {
				t.Fatalf("%q gives %+v", text, c)
			}
		}
	})
}
