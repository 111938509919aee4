package promises

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"io/fs"
	"iter"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/klamm-broker/klamm/internal/must"
)

const root = "../.."

func TestPromisedGoNames(t *testing.T) {
	Check(t, "testdata/go.txt", exportedNames(t, root), *update)
}

func TestTheListerFindsAllThatAnImporterCanReach(t *testing.T) {
	want := string(must.Get(os.ReadFile("testdata/fixture/want.txt"))(t))
	if diff := cmp.Diff(want, strings.Join(exportedNames(t, "testdata/fixture"), "\n")+"\n"); diff != "" {
		t.Error(diff)
	}
}

// sources returns the Go files under dir, other than tests. Walking there also
// tells Go's test cache that the result depends on them.
func sources(t *testing.T, dir string) (paths []string) {
	must.OK(t, filepath.WalkDir(dir, func(path string, e fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case e.IsDir() && slices.Contains([]string{".git", "compat-tests", "testdata"}, e.Name()):
			return fs.SkipDir
		case strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go"):
			paths = append(paths, path)
		}
		return nil
	}))
	return paths
}

// exportedNames lists the API of the module in dir, as the compiler recorded it.
func exportedNames(t *testing.T, dir string) []string {
	if len(sources(t, dir)) == 0 {
		t.Fatalf("%s has no Go files", dir)
	}
	goList := func(args ...string) []string {
		command := exec.Command("go", append([]string{"list"}, args...)...)
		command.Dir, command.Stderr = dir, t.Output()
		return strings.FieldsFunc(string(must.Get(command.Output())(t)), func(r rune) bool { return r == '\n' })
	}
	l := lister{module: goList("-f", "{{.Path}}", "-m")[0] + "/", seen: map[*types.TypeName]bool{}}
	public := slices.DeleteFunc(goList("-f", `{{if and .GoFiles (ne .Name "main")}}{{.ImportPath}}{{end}}`, "./..."), func(path string) bool {
		return strings.Contains(path+"/", "/internal/")
	})
	compiled := map[string]string{}
	for _, line := range goList(append([]string{"-export", "-f", "{{.ImportPath}} {{.Export}}"}, public...)...) {
		path, file, _ := strings.Cut(line, " ")
		compiled[path] = file
	}
	packages := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(compiled[path]) })
	for _, path := range public {
		scope := must.Get(packages.Import(path))(t).Scope()
		for _, name := range scope.Names() {
			if token.IsExported(name) {
				l.declare(scope.Lookup(name))
			}
		}
	}
	slices.Sort(l.lines)
	return l.lines
}

// A lister writes a line for each name. Any type of the module that it spells out
// is declared too, since a caller can use its members without naming it.
type lister struct {
	module string
	seen   map[*types.TypeName]bool
	lines  []string
}

func (l *lister) add(format string, args ...any) {
	l.lines = append(l.lines, fmt.Sprintf(format, args...))
}

func (l *lister) name(o types.Object) string {
	if o.Pkg() == nil {
		return o.Name()
	}
	return strings.TrimPrefix(o.Pkg().Path(), l.module) + "." + o.Name()
}

func (l *lister) declare(o types.Object) {
	switch o := o.(type) {
	case *types.Const:
		l.add("%s const %s = %s", l.name(o), l.spell(o.Type()), o.Val().ExactString())
	case *types.Var:
		l.add("%s var %s", l.name(o), l.spell(o.Type()))
	case *types.Func:
		l.add("%s %s", l.name(o), l.spell(o.Type()))
	case *types.TypeName:
		if !l.seen[o] {
			l.seen[o] = true
			l.declareType(o)
		}
	}
}

func (l *lister) declareType(o *types.TypeName) {
	name := l.name(o)
	if alias, is := o.Type().(*types.Alias); is {
		l.add("%s type%s = %s", name, l.typeParameters(alias.TypeParams()), l.spell(alias))
		return
	}
	named := o.Type().(*types.Named)
	head := name + " type" + l.typeParameters(named.TypeParams())
	switch underlying := named.Underlying().(type) {
	case *types.Struct:
		l.add("%s struct", head)
		l.declareFields(named)
	case *types.Interface:
		// A further method would break those who implement it, so it must change this line.
		l.add("%s %s", head, l.spellInterface(underlying, false))
	default:
		l.add("%s %s", head, l.spell(underlying))
	}
	receivers := []types.Type{named, types.NewPointer(named)}
	for i, receiver := range receivers {
		for m := range types.NewMethodSet(receiver).Methods() {
			if m.Obj().Exported() && (i == 0 || types.NewMethodSet(named).Lookup(nil, m.Obj().Name()) == nil) {
				l.add("%s.%s %s%s", name, m.Obj().Name(), []string{"method", "pointer method"}[i], l.signature(m.Type().(*types.Signature)))
			}
		}
	}
}

// declareFields includes those that are promoted from an embedded type with no exported name.
func (l *lister) declareFields(owner *types.Named) {
	var visit func(t types.Type)
	visit = func(t types.Type) {
		if pointer, is := t.(*types.Pointer); is {
			t = pointer.Elem()
		}
		fields, is := t.Underlying().(*types.Struct)
		if !is {
			return
		}
		for f := range fields.Fields() {
			switch {
			case f.Exported() && f.Embedded():
				l.add("%s.%s embedded %s", l.name(owner.Obj()), f.Name(), l.spell(f.Type()))
			case f.Exported():
				l.add("%s.%s field %s", l.name(owner.Obj()), f.Name(), l.spell(f.Type()))
			case f.Embedded():
				visit(f.Type())
			}
		}
	}
	visit(owner)
}

// spell leaves out the names of parameters, which no caller depends on.
func (l *lister) spell(t types.Type) string {
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		if o := t.Origin().Obj(); o.Pkg() != nil && strings.HasPrefix(o.Pkg().Path(), l.module) {
			l.declare(o)
		}
		if t.TypeArgs().Len() == 0 {
			return l.name(t.Obj())
		}
		return l.name(t.Obj()) + "[" + join(t.TypeArgs().Types(), ", ", l.spell) + "]"
	case *types.Pointer:
		return "*" + l.spell(t.Elem())
	case *types.Slice:
		return "[]" + l.spell(t.Elem())
	case *types.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), l.spell(t.Elem()))
	case *types.Map:
		return "map[" + l.spell(t.Key()) + "]" + l.spell(t.Elem())
	case *types.Chan:
		return []string{types.SendRecv: "chan ", types.SendOnly: "chan<- ", types.RecvOnly: "<-chan "}[t.Dir()] + l.spell(t.Elem())
	case *types.Signature:
		return "func" + l.typeParameters(t.TypeParams()) + l.signature(t)
	case *types.Struct:
		return "struct{" + join(t.Fields(), "; ", func(f *types.Var) string { return f.Name() + " " + l.spell(f.Type()) }) + "}"
	case *types.Interface:
		return l.spellInterface(t, true)
	default:
		return t.String()
	}
}

func (l *lister) spellInterface(t *types.Interface, signatures bool) string {
	if !t.IsMethodSet() {
		return t.String()
	}
	var methods []string
	for m := range t.Methods() {
		switch {
		case !m.Exported():
			methods = append(methods, "unexported")
		case signatures:
			methods = append(methods, m.Name()+l.signature(m.Signature()))
		default:
			methods = append(methods, m.Name())
		}
	}
	return "interface{" + strings.Join(slices.Compact(methods), "; ") + "}"
}

func (l *lister) signature(s *types.Signature) string {
	typeOf := func(v *types.Var) string { return l.spell(v.Type()) }
	text := "(" + join(s.Params().Variables(), ", ", func(v *types.Var) string {
		if s.Variadic() && v == s.Params().At(s.Params().Len()-1) {
			return "..." + strings.TrimPrefix(typeOf(v), "[]")
		}
		return typeOf(v)
	}) + ")"
	switch results := join(s.Results().Variables(), ", ", typeOf); s.Results().Len() {
	case 0:
		return text
	case 1:
		return text + " " + results
	default:
		return text + " (" + results + ")"
	}
}

func (l *lister) typeParameters(list *types.TypeParamList) string {
	if list.Len() == 0 {
		return ""
	}
	return "[" + join(list.TypeParams(), ", ", func(p *types.TypeParam) string { return p.String() + " " + l.spell(p.Constraint()) }) + "]"
}

func join[T any](items iter.Seq[T], separator string, spell func(T) string) string {
	var texts []string
	for item := range items {
		texts = append(texts, spell(item))
	}
	return strings.Join(texts, separator)
}
