package differential

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// field is a place in a message.
type field struct {
	reflect.Value
	name   string        // of the struct field that is, or holds, the value
	parent reflect.Value // the struct that has that field
}

// walk visits every value in a message: a container first, then what it holds after the visit.
func walk(message any, visit func(field)) {
	walkValue(field{Value: reflect.ValueOf(message).Elem()}, visit)
}

func walkValue(f field, visit func(field)) {
	visit(f)
	switch f.Kind() {
	case reflect.Pointer:
		if !f.IsNil() {
			walkValue(field{f.Elem(), f.name, f.parent}, visit)
		}
	case reflect.Slice:
		for i := 0; isList(f.Value) && i < f.Len(); i++ {
			walkValue(field{f.Index(i), f.name, f.parent}, visit)
		}
	case reflect.Struct:
		for i := range f.NumField() {
			if name := f.Type().Field(i).Name; name != "Version" && name != "UnknownTags" {
				walkValue(field{f.Field(i), name, f.Value}, visit)
			}
		}
	}
}

func isBytes(v reflect.Value) bool { return v.Type() == reflect.TypeFor[[]byte]() }
func isList(v reflect.Value) bool  { return v.Kind() == reflect.Slice && !isBytes(v) }

// topicOf returns the name in a struct's field Topic, if it has one.
func topicOf(v reflect.Value) string {
	if f := reflect.Indirect(v.FieldByName("Topic")); f.Kind() == reflect.String {
		return f.String()
	}
	return ""
}

// clone copies a request by way of its encoding, which drops the fields that its version lacks.
func clone(req kmsg.Request) kmsg.Request {
	twin := kmsg.RequestForKey(req.Key())
	twin.SetVersion(req.GetVersion())
	if err := twin.ReadFrom(slices.Clip(req.AppendTo(nil))); err != nil {
		panic(fmt.Sprintf("kmsg cannot read its own %s: %v", title(req), err))
	}
	return twin
}

func title(req kmsg.Request) string {
	return fmt.Sprintf("%s v%d", kmsg.NameForKey(req.Key()), req.GetVersion())
}

// render writes a value briefly, without the fields that have their defaults.
func render(v reflect.Value) string {
	switch {
	case (v.Kind() == reflect.Pointer || v.Kind() == reflect.Slice) && v.IsNil():
		return "null"
	case v.Kind() == reflect.Pointer:
		return render(v.Elem())
	case v.Kind() == reflect.String:
		return fmt.Sprintf("%.60q", strings.ReplaceAll(v.String(), mark, "~"))
	case v.Kind() == reflect.Array:
		return fmt.Sprintf("<%s>", strings.Trim(fmt.Sprintf("%q", strings.TrimRight(string(v.Bytes()), "\x00")), `"`))
	case isBytes(v):
		return fmt.Sprintf("%.60q", v.Bytes())
	case v.Kind() == reflect.Slice:
		var items []string
		for i := range v.Len() {
			items = append(items, render(v.Index(i)))
		}
		return "[" + strings.Join(items, " ") + "]"
	case v.Kind() == reflect.Struct:
		return renderStruct(v)
	case v.CanInt():
		return fmt.Sprint(v.Int())
	}
	return fmt.Sprint(v)
}

func renderStruct(v reflect.Value) string {
	blank := reflect.New(v.Type())
	if d, ok := blank.Interface().(interface{ Default() }); ok {
		d.Default()
	}
	var items []string
	for i := range v.NumField() {
		name, f := v.Type().Field(i).Name, v.Field(i)
		if name != "Version" && !reflect.DeepEqual(f.Interface(), blank.Elem().Field(i).Interface()) {
			items = append(items, name+":"+render(readable(name, f)))
		}
	}
	return "{" + strings.Join(items, " ") + "}"
}

// readable opens a field that holds record batches.
func readable(name string, v reflect.Value) reflect.Value {
	if isBytes(v) && holdsBatches(name) {
		return reflect.ValueOf(new(readBatches(v.Bytes()))).Elem()
	}
	return v
}

func show(message any) string { return render(reflect.ValueOf(message)) }
