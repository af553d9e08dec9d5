package main

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
	"unicode/utf16"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Users choose ids, holders and errors. All that is printed goes through this file, which
// keeps their text from acting on a terminal or on a shell.

// format is the flag of the commands that print a result.
type format struct {
	JSON bool `name:"json" help:"Print JSON."`
}

// escapeWith replaces the characters that a terminal would act on or hide, such as
// controls and changes of direction.
func escapeWith(text string, escape func(rune) string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(escape(r))
		}
	}
	return out.String()
}

func printable(text string) string {
	return escapeWith(text, func(r rune) string { return strings.Trim(strconv.QuoteRuneToASCII(r), "'") })
}

var isPlainWord = regexp.MustCompile(`^[\w.:/@+-]+$`).MatchString

// quote makes text one printable word of a shell command.
func quote(text string) string {
	switch {
	case isPlainWord(text):
		return text
	case printable(text) == text:
		return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
	}
	return "$'" + escapeWith(strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(text), func(r rune) (octal string) {
		for _, b := range []byte(string(r)) {
			octal += fmt.Sprintf(`\%03o`, b)
		}
		return octal
	}) + "'"
}

// say prints one line.
func say(format string, args ...any) { fmt.Println(printable(fmt.Sprintf(format, args...))) }

// printTable prints a line for each item, with a dash in an empty cell.
func printTable[T any](header string, items []T, cells func(T) []any) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, strings.ReplaceAll(header, " ", "\t"))
	for _, item := range items {
		var texts []string
		for _, cell := range cells(item) {
			if cell == "" {
				cell = "-"
			}
			texts = append(texts, printable(fmt.Sprint(cell)))
		}
		fmt.Fprintln(table, strings.Join(texts, "\t"))
	}
	return table.Flush()
}

func printJSON(value any) error {
	text, err := json.Marshal(value, jsontext.WithIndent("  "))
	if err != nil {
		return err
	}
	_, err = fmt.Println(escapeWith(string(text), func(r rune) (escaped string) {
		if r == '\n' { // those within strings are escaped already
			return "\n"
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			escaped += fmt.Sprintf(`\u%04x`, unit)
		}
		return escaped
	}))
	return err
}

// age is the time since t, by this machine's clock.
func age(t time.Time) time.Duration { return max(time.Since(t), 0).Truncate(time.Second) }
