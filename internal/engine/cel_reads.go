package engine

import (
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"

	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

// read is a path that an expression spells out, such as self.a.?b["c"].
type read struct {
	fromRoot bool
	path     objpath.Path
}

func findReads(root ast.Expr) []read {
	var reads []read
	inner := map[int64]bool{}
	ast.PreOrderVisit(root, ast.NewExprVisitor(func(e ast.Expr) {
		if inner[e.ID()] {
			return
		}
		var path objpath.Path
		for {
			operand, name := selection(e)
			if operand == nil {
				break
			}
			path, e = objpath.Of(name).Join(path...), operand
			inner[e.ID()] = true
		}
		if e.Kind() == ast.IdentKind && (e.AsIdent() == "self" || e.AsIdent() == "object") {
			reads = append(reads, read{e.AsIdent() == "object", path})
		}
	}))
	return reads
}

// literals returns the strings and integers in e, which may be nil, but for the names of fields.
func (e *expression) literals() []any {
	if e == nil {
		return nil
	}
	var literals []any
	names := map[int64]bool{}
	ast.PreOrderVisit(e.tree, ast.NewExprVisitor(func(e ast.Expr) {
		if operand, _ := selection(e); operand != nil && e.Kind() == ast.CallKind {
			names[e.AsCall().Args()[1].ID()] = true
		}
		switch e.AsLiteral().(type) {
		case types.String, types.Int:
			if !names[e.ID()] {
				literals = append(literals, e.AsLiteral().Value())
			}
		}
	}))
	return literals
}

func (e *expression) isNone() bool {
	return e.tree.Kind() == ast.CallKind && e.tree.AsCall().FunctionName() == "optional.none"
}

// selection returns the parts of e if it selects a field by a fixed name.
func selection(e ast.Expr) (operand ast.Expr, name string) {
	if e.Kind() == ast.SelectKind {
		return e.AsSelect().Operand(), e.AsSelect().FieldName()
	}
	if e.Kind() != ast.CallKind {
		return nil, ""
	}
	switch call := e.AsCall(); call.FunctionName() {
	case operators.Index, operators.OptIndex, operators.OptSelect:
		if key, ok := call.Args()[1].AsLiteral().(types.String); ok {
			return call.Args()[0], string(key)
		}
	}
	return nil, ""
}

// paths returns what e reads, given where self is. e may be nil.
func (e *expression) paths(self objpath.Path) []objpath.Path {
	if e == nil {
		return nil
	}
	paths := make([]objpath.Path, len(e.reads))
	for i, read := range e.reads {
		if paths[i] = read.path; !read.fromRoot {
			paths[i] = self.Join(read.path...)
		}
	}
	return paths
}

// sources returns the tags of the values that e reads.
func (e *expression) sources(r *run, self *jsontree.Node) []int32 {
	if r.record == nil {
		return nil
	}
	var tags []int32
	for _, read := range e.reads {
		start := self
		if read.fromRoot {
			start = r.root
		}
		if n := start.Find(read.path); n != nil && n.Tag > 0 {
			tags = append(tags, n.Tag)
		}
	}
	return tags
}
