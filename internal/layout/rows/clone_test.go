package rows

import (
	"reflect"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/runctl/runctl/internal/layout/head"
)

// Cached rows are shared, so a field that Clone forgets would let a refused call change what the next one reads.
func TestACloneSharesNothingThatChanges(t *testing.T) {
	checkClone(t, (*head.Head).Clone)
	checkClone(t, (*RunRow).clone)
}

func checkClone[T any](t *testing.T, clone func(*T) *T) {
	t.Helper()
	original := new(T)
	fill(reflect.ValueOf(original).Elem())
	copied := clone(original)
	if !reflect.DeepEqual(original, copied) {
		t.Fatalf("the clone of %+v is %+v", original, copied)
	}
	checkApart(t, reflect.TypeFor[T]().Name(), reflect.ValueOf(original), reflect.ValueOf(copied))
}

// fill gives each pointer, slice and map in v one element.
func fill(v reflect.Value) {
	switch v.Kind() {
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				fill(value)
			}
		}
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem())
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0))
	case reflect.Map:
		element := reflect.New(v.Type().Elem()).Elem()
		fill(element)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(reflect.Zero(v.Type().Key()), element)
	}
}

func checkApart(t *testing.T, path string, a, b reflect.Value) {
	t.Helper()
	if a.Type() == reflect.TypeFor[jsontext.Value]() {
		return
	}
	switch a.Kind() {
	case reflect.Struct:
		for field, value := range a.Fields() {
			if field.IsExported() {
				checkApart(t, path+"."+field.Name, value, b.FieldByIndex(field.Index))
			}
		}
		return
	case reflect.Pointer:
		checkApart(t, path, a.Elem(), b.Elem())
	case reflect.Slice:
		checkApart(t, path, a.Index(0), b.Index(0))
	case reflect.Map:
		key := a.MapKeys()[0]
		checkApart(t, path, a.MapIndex(key), b.MapIndex(key))
	default:
		return
	}
	if a.Pointer() == b.Pointer() {
		t.Errorf("%s is shared", path)
	}
}
