// Lint checks two rules that golangci-lint has no linter for, in the packages that it is
// given, less their tests:
//
//   - The first clause of an if or a switch declares, and never assigns or only acts.
//   - cmp.Or is not used on errors, since it runs all its arguments whichever fails.
package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
)

func main() {
	log.SetFlags(0)
	findings, err := lint(os.Args[1:])
	if err != nil {
		log.Fatal(err)
	}
	for _, finding := range findings {
		fmt.Println(finding)
	}
	if len(findings) > 0 {
		os.Exit(1)
	}
}

// A listed package is what go list says of one.
type listed struct {
	ImportPath, Dir, Export string
	GoFiles                 []string
	DepOnly                 bool
}

func list(patterns []string) (packages []listed, err error) {
	cmd := exec.Command("go", append([]string{"list", "-deps", "-export", "-json=ImportPath,Dir,Export,GoFiles,DepOnly"}, patterns...)...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go list: %w", err)
	}
	for dec := json.NewDecoder(bytes.NewReader(out)); dec.More(); {
		var p listed
		if err := dec.Decode(&p); err != nil {
			return nil, err
		}
		packages = append(packages, p)
	}
	return packages, nil
}

func lint(patterns []string) ([]string, error) {
	packages, err := list(patterns)
	if err != nil {
		return nil, err
	}
	exports := map[string]string{}
	for _, p := range packages {
		exports[p.ImportPath] = p.Export
	}
	c := checker{fset: token.NewFileSet()}
	c.importer = importer.ForCompiler(c.fset, "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	for _, p := range packages {
		if p.DepOnly {
			continue
		}
		if err := c.checkPackage(p); err != nil {
			return nil, err
		}
	}
	return c.findings, nil
}

type checker struct {
	fset     *token.FileSet
	importer types.Importer
	findings []string
}

func (c *checker) checkPackage(p listed) error {
	var files []*ast.File
	for _, name := range p.GoFiles {
		file, err := parser.ParseFile(c.fset, filepath.Join(p.Dir, name), nil, 0)
		if err != nil {
			return err
		}
		files = append(files, file)
	}
	info := &types.Info{Types: map[ast.Expr]types.TypeAndValue{}}
	config := types.Config{Importer: c.importer}
	if _, err := config.Check(p.ImportPath, c.fset, files, info); err != nil {
		return err
	}
	for _, file := range files {
		for node := range ast.Preorder(file) {
			c.checkNode(node, info)
		}
	}
	return nil
}

func (c *checker) checkNode(node ast.Node, info *types.Info) {
	switch node := node.(type) {
	case *ast.IfStmt:
		c.checkFirstClause(node.Init)
	case *ast.SwitchStmt:
		c.checkFirstClause(node.Init)
	case *ast.TypeSwitchStmt:
		c.checkFirstClause(node.Init)
	case *ast.CallExpr:
		if types.ExprString(node.Fun) == "cmp.Or" && types.Identical(info.TypeOf(node), types.Universe.Lookup("error").Type()) {
			c.report(node, "cmp.Or on errors: check each in turn")
		}
	}
}

func (c *checker) checkFirstClause(clause ast.Stmt) {
	assignment, isAssignment := clause.(*ast.AssignStmt)
	declares := isAssignment && assignment.Tok == token.DEFINE
	if clause != nil && !declares {
		c.report(clause, "a condition changes state: give this a line of its own")
	}
}

func (c *checker) report(node ast.Node, text string) {
	c.findings = append(c.findings, fmt.Sprintf("%s: %s", c.fset.Position(node.Pos()), text))
}
