package devapi

import (
	"net/http"
	"reflect"
	"slices"
	"strings"
	"time"
)

// An object is part of an OpenAPI 3.0 document.
type object map[string]any

const overview = "Faults, crashes, reset and waits for tests, offered by `klamm serve --dev`. " +
	"A control answers once its effect can be seen. If the broker asks for a login, send a Kafka user's " +
	"credentials; with ACLs on, that user needs Alter on the cluster."

const failures = "400: a wrong field. 401: no login. 403: no permission, or a request from another site. " +
	"404: no such broker, topic, group, rule or snapshot. 409: not possible in the present state. " +
	"503: a broker that is needed is down. 504: the time has run out."

func describe(all []route) object {
	paths := object{}
	for _, r := range all {
		paths[prefix+r.name] = object{strings.ToLower(r.method): r.describe()}
	}
	type failure struct {
		Error string `json:"error" doc:"The cause, as a sentence."`
	}
	return object{
		"openapi":  "3.0.3",
		"info":     object{"title": "Klamm's dev controls", "version": "1", "description": overview},
		"paths":    paths,
		"security": []object{{}, {"password": []string{}}, {"token": []string{}}},
		"components": object{
			"securitySchemes": object{"password": object{"type": "http", "scheme": "basic"}, "token": object{"type": "http", "scheme": "bearer"}},
			"responses":       object{"Failure": object{"description": failures, "content": asJSON(schemaOf(reflect.TypeFor[failure]()))}},
		},
	}
}

func (r route) describe() object {
	operation := object{"operationId": r.name, "summary": r.summary, "responses": object{
		"200":     object{"description": "Done.", "content": asJSON(schemaOf(r.answer))},
		"default": object{"$ref": "#/components/responses/Failure"},
	}}
	if r.method == http.MethodPost && r.request.NumField() > 0 {
		schema := schemaOf(r.request)
		schema["additionalProperties"] = false
		required := slices.ContainsFunc(fieldsOf(r.request), func(f field) bool { return f.required })
		operation["requestBody"] = object{"required": required, "content": asJSON(schema)}
	}
	return operation
}

func asJSON(schema object) object { return object{"application/json": object{"schema": schema}} }

func schemaOf(t reflect.Type) object {
	switch t {
	case reflect.TypeFor[duration]():
		return object{"type": "string", "example": "1.5s"}
	case reflect.TypeFor[patience]():
		return object{"type": "string", "default": "1m", "description": "How long to wait before the answer is 504; at most 5m."}
	case reflect.TypeFor[code]():
		return object{"oneOf": []object{{"type": "string"}, {"type": "integer"}}}
	case reflect.TypeFor[time.Time]():
		return object{"type": "string", "format": "date-time"}
	}
	switch t.Kind() {
	case reflect.Pointer:
		return schemaOf(t.Elem())
	case reflect.String:
		return object{"type": "string"}
	case reflect.Bool:
		return object{"type": "boolean"}
	case reflect.Int, reflect.Int32:
		return object{"type": "integer"}
	case reflect.Int64:
		return object{"type": "integer", "format": "int64"}
	case reflect.Slice:
		return object{"type": "array", "items": schemaOf(t.Elem())}
	default:
		return structSchema(t)
	}
}

func structSchema(t reflect.Type) object {
	properties := object{}
	var required []string
	for _, f := range fieldsOf(t) {
		schema := schemaOf(f.Type)
		if doc := f.Tag.Get("doc"); doc != "" {
			schema["description"] = doc
		}
		if properties[f.name] = schema; f.required {
			required = append(required, f.name)
		}
	}
	schema := object{"type": "object", "properties": properties}
	if required != nil {
		schema["required"] = required
	}
	return schema
}
