package api

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"example.com/hoplog/broker/model"
)

type schema struct {
	Properties map[string]any
	AllOf      []map[string]string `yaml:"allOf"`
}

func readOpenAPI(t *testing.T) (paths map[string]map[string]yaml.Node, components map[string]map[string]schema) {
	var document struct {
		Paths      map[string]map[string]yaml.Node
		Components map[string]map[string]schema
	}
	if err := yaml.Unmarshal([]byte(OpenAPI), &document); err != nil {
		t.Fatal(err)
	}
	return document.Paths, document.Components
}

func TestOpenAPIMatchesTheRoutesAndTheTable(t *testing.T) {
	paths, _ := readOpenAPI(t)
	var got []string
	for path, methods := range paths {
		delete(methods, "parameters")
		for method, node := range methods {
			var op struct {
				ID     string   `yaml:"operationId"`
				Roles  []string `yaml:"x-roles"`
				States []string `yaml:"x-states"`
			}
			if err := node.Decode(&op); err != nil {
				t.Fatal(err)
			}
			got = append(got, fmt.Sprintln(strings.ToUpper(method), path, strings.TrimSuffix(op.ID, "."+method), op.Roles, op.States))
		}
	}
	want := []string{"GET /v1/openapi.yaml describe [] []\n"}
	for _, route := range routes {
		p := permission(route.op)
		for method := range strings.FieldsSeq(cmp.Or(route.method, "GET POST")) {
			want = append(want, fmt.Sprintln(method, strings.Replace(route.path, "...", "", 1), p.Operation, p.Roles, p.States))
		}
	}
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) || len(routes) != len(table) {
		t.Errorf("described:\n%s\nserved:\n%s", got, want)
	}
}

func jsonNames(t reflect.Type) (names []string) {
	for _, field := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func TestOpenAPIMatchesTheTypes(t *testing.T) {
	_, components := readOpenAPI(t)
	for _, ref := range regexp.MustCompile(`#/components/(\w+)/(\w+)`).FindAllStringSubmatch(OpenAPI, -1) {
		if _, ok := components[ref[1]][ref[2]]; !ok {
			t.Errorf("there is no %s", ref[0])
		}
	}
	schemas := components["schemas"]
	for _, v := range []any{
		Error{}, Settings{}, createRequest{}, Seat{}, Settings{}.Sampling, Created{}, Status{}, Event{}, Events{}, File{},
		Defence{}, Pack{}, Receipt{}, failRequest{}, Release{}, Results{}, tokenRequest{}, Token{},
		model.SignedStatement{},
	} {
		goType := reflect.TypeOf(v)
		s := schemas[strings.ToUpper(goType.Name()[:1])+goType.Name()[1:]]
		got := slices.Collect(maps.Keys(s.Properties))
		for _, base := range s.AllOf {
			got = slices.AppendSeq(got, maps.Keys(schemas[strings.TrimPrefix(base["$ref"], "#/components/schemas/")].Properties))
		}
		if slices.Sort(got); !slices.Equal(got, jsonNames(goType)) {
			t.Errorf("%s: described %v, sent %v", goType, got, jsonNames(goType))
		}
	}
}

func TestTheGuideHasTheTable(t *testing.T) {
	guide := string(must(os.ReadFile("../../docs/parties.md")))
	for _, p := range table {
		roles, states := either(p.Roles), "any"
		if slices.Equal(p.Roles, everyone) {
			roles = "everyone"
		}
		if p.States != nil {
			states = either(p.States)
		}
		if row := fmt.Sprintf("| `%s` | %s | %s |", p.Operation, roles, states); !strings.Contains(guide, row) {
			t.Errorf("docs/parties.md lacks %s", row)
		}
	}
}
