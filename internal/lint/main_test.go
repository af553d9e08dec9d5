package main

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestFindsTheMarkedLinesAndNoOthers(t *testing.T) {
	source, err := os.ReadFile("testdata/sample/sample.go")
	if err != nil {
		t.Fatal(err)
	}
	var want, got []string
	for i, line := range strings.Split(string(source), "\n") {
		if strings.HasSuffix(line, "// refused") {
			want = append(want, strconv.Itoa(i+1))
		}
	}
	findings, err := lint([]string{"./testdata/sample"})
	for _, finding := range findings {
		got = append(got, strings.Split(finding, ":")[1])
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q and %v, want the lines %v", findings, err, want)
	}
}
