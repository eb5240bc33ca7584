// Package expr is the dialect of CEL that policies use. Call [Compile], then
// evaluate the [Program] over [NewVars].
//
// An expression gives the same result on every machine and in every year: it
// is limited by cost and never by time, objects are walked in the order of
// their keys, and what depends on the host is refused.
package expr

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/ext"
)

const (
	// maxSource bounds an expression, in characters.
	maxSource = 4096
	// maxCost bounds one evaluation, in CEL's units. Searching 100 bytes for one costs 1.
	maxCost = 5_000_000
)

// A Result is the type that an expression must give.
type Result int

const (
	Bool Result = iota
	Int
	Key // text or an integer
)

var resultTypes = map[Result][]*cel.Type{
	Bool: {cel.BoolType}, Int: {cel.IntType}, Key: {cel.StringType, cel.IntType},
}

var variables = map[string]*cel.Type{
	"scheme": cel.StringType, "host": cel.StringType, "port": cel.IntType, "address": cel.StringType,
	"method": cel.StringType, "path": cel.StringType, "tool": cel.StringType, "text": cel.StringType,
	"size": cel.IntType, "args": cel.DynType,
	"query":  cel.MapType(cel.StringType, cel.DynType),
	"advice": cel.MapType(cel.StringType, cel.IntType),
}

// execVariables came with the /2 rules.
var execVariables = map[string]*cel.Type{"program": cel.StringType, "argv": cel.ListType(cel.StringType)}

var (
	environmentV1 = sync.OnceValues(func() (*cel.Env, error) { return newEnvironment(variables) })
	environment   = sync.OnceValues(func() (*cel.Env, error) { return newEnvironment(variables, execVariables) })
)

func newEnvironment(declared ...map[string]*cel.Type) (*cel.Env, error) {
	options := []cel.EnvOption{
		cel.ParserExpressionSizeLimit(maxSource),
		cel.CrossTypeNumericComparisons(true),
		cel.DefaultUTCTimeZone(true),
		cel.CostModelVersion(1),
		cel.ASTValidators(cel.ValidateRegexLiterals()),
		ext.Strings(ext.StringsVersion(5)),
	}
	for _, set := range declared {
		for name, t := range set {
			options = append(options, cel.Variable(name, t))
		}
	}
	return cel.NewEnv(options...)
}

// A Program is a compiled expression.
type Program struct {
	// Fields lists the keys that it reads by name, and Advice those of advice.
	Fields, Advice []string

	names   []string
	program cel.Program
}

// Compile checks an expression that must give the result, under the /1 rules if v1 is set.
func Compile(source string, result Result, v1 bool) (*Program, error) {
	load := environment
	if v1 {
		load = environmentV1
	}
	env, err := load()
	if err != nil {
		return nil, err
	}
	checked, issues := env.Compile(source)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		message, _, _ := strings.Cut(first.Message, " (in container")
		if strings.HasPrefix(message, "undeclared reference") {
			message += "; the variables are " + strings.Join(slices.Sorted(maps.Keys(variables)), ", ") +
				", and for exec, argv and program"
		}
		return nil, fmt.Errorf("at character %d: %s", first.Location.Column()+1, message)
	}
	want, got := resultTypes[result], checked.OutputType()
	if !got.IsExactType(cel.DynType) && !slices.ContainsFunc(want, got.IsExactType) {
		return nil, fmt.Errorf("it must give a %s, not a %s", want[0], got)
	}
	p := new(Program)
	if err := p.inspect(checked.NativeRep().Expr()); err != nil {
		return nil, err
	}
	p.program, err = env.Program(checked, cel.CostLimit(maxCost))
	return p, err
}

func (p *Program) inspect(root ast.Expr) (err error) {
	var loops, literal bool
	ast.PreOrderVisit(root, ast.NewExprVisitor(func(e ast.Expr) {
		switch e.Kind() {
		case ast.IdentKind:
			p.names = append(p.names, e.AsIdent())
		case ast.SelectKind:
			if s := e.AsSelect(); s.Operand().AsIdent() == "advice" {
				p.Advice = append(p.Advice, s.FieldName())
			} else {
				p.Fields = append(p.Fields, s.FieldName())
			}
		case ast.ComprehensionKind:
			loops = true
		case ast.MapKind, ast.StructKind:
			literal = true
		case ast.CallKind:
			call := e.AsCall()
			if call.FunctionName() == operators.Index {
				if key, ok := call.Args()[1].AsLiteral().(types.String); ok {
					p.Fields = append(p.Fields, string(key))
				}
			}
			if strings.HasPrefix(call.FunctionName(), "get") && len(call.Args()) > 0 {
				err = errors.New("time zones differ from one machine to the next: work in UTC")
			}
		}
	}))
	if loops && literal {
		return errors.New("a map literal has no order, so it cannot stand beside all, exists, map or filter")
	}
	return err
}

// Reads reports whether the expression uses a variable.
func (p *Program) Reads(name string) bool { return slices.Contains(p.names, name) }

func (p *Program) eval(vars *Vars) (ref.Val, error) {
	value, _, err := p.program.Eval(vars)
	if err != nil {
		// The message may quote the agent's input, at any length.
		return nil, fmt.Errorf("%.200s", strings.ToValidUTF8(err.Error(), "?"))
	}
	return value, nil
}

// Bool evaluates a condition.
func (p *Program) Bool(vars *Vars) (bool, error) {
	value, err := p.eval(vars)
	b, ok := value.(types.Bool)
	if err == nil && !ok {
		err = errors.New("it gives neither true nor false")
	}
	return bool(b), err
}

// Amount evaluates a term of a total. A negative one would earn budget back.
func (p *Program) Amount(vars *Vars) (int64, error) {
	value, err := p.eval(vars)
	n, ok := value.(types.Int)
	if err == nil && (!ok || n < 0) {
		return 0, errors.New("an amount is an integer from 0 up, with no point or exponent")
	}
	return int64(n), err
}

// Key evaluates what tells one action from its retry. The number 7 and the
// text "7" are one key, as they are to many servers.
func (p *Program) Key(vars *Vars) (string, error) {
	value, err := p.eval(vars)
	switch value := value.(type) {
	case types.String:
		return string(value), nil
	case types.Int:
		return strconv.FormatInt(int64(value), 10), nil
	case nil:
		return "", err
	}
	return "", errors.New("a key is text or an integer")
}
