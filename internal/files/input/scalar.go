package input

import (
	"bytes"
	"encoding/base64"
	"math"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// keywords are the plain scalars that YAML 1.1 reads by name.
var keywords = map[string]any{
	"y": true, "Y": true, "yes": true, "Yes": true, "YES": true,
	"true": true, "True": true, "TRUE": true, "on": true, "On": true, "ON": true,
	"n": false, "N": false, "no": false, "No": false, "NO": false,
	"false": false, "False": false, "FALSE": false, "off": false, "Off": false, "OFF": false,
	"": nil, "~": nil, "null": nil, "Null": nil, "NULL": nil,
	".nan": math.NaN(), ".NaN": math.NaN(), ".NAN": math.NaN(),
	".inf": math.Inf(1), ".Inf": math.Inf(1), ".INF": math.Inf(1),
	"+.inf": math.Inf(1), "+.Inf": math.Inf(1), "+.INF": math.Inf(1),
	"-.inf": math.Inf(-1), "-.Inf": math.Inf(-1), "-.INF": math.Inf(-1),
}

var floatText = regexp.MustCompile(`^[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?$`)

// Plain returns what kubectl makes of an unquoted scalar: nil, or a bool,
// int64, uint64, float64 or string. A timestamp stays a string.
func Plain(text string) any {
	if value, found := keywords[text]; found {
		return value
	}
	switch c := text[0]; {
	case c == '.':
		if f, err := strconv.ParseFloat(text, 64); err == nil {
			return f
		}
	case c == '-' || c == '+' || '0' <= c && c <= '9':
		digits := strings.ReplaceAll(text, "_", "")
		if i, err := strconv.ParseInt(digits, 0, 64); err == nil {
			return i
		}
		if u, err := strconv.ParseUint(digits, 0, 64); err == nil {
			return u
		}
		if f, err := strconv.ParseFloat(digits, 64); err == nil && floatText.MatchString(digits) {
			return f
		}
	}
	return text
}

// Scalar returns the value of a scalar node, in one of Plain's types.
func Scalar(n *yaml.Node) (any, error) {
	if n.Style == 0 {
		return Plain(n.Value), nil
	}
	if n.Style&yaml.TaggedStyle == 0 {
		return n.Value, nil
	}
	switch n.Tag {
	case "!!binary":
		data, err := base64.StdEncoding.DecodeString(n.Value)
		if err != nil {
			return nil, errorAt(n, "the !!binary value is not base64")
		}
		return string(bytes.Runes(data)), nil // as in kubectl, a byte that is not UTF-8 becomes U+FFFD
	case "!!null", "!!bool", "!!int", "!!float":
		value := Plain(n.Value)
		if tag := tagOf(value); tag != n.Tag && (tag != "!!int" || n.Tag != "!!float") {
			return nil, errorAt(n, "the value does not fit its tag %s", n.Tag)
		}
		return value, nil
	}
	return n.Value, nil
}

func tagOf(value any) string {
	switch value.(type) {
	case nil:
		return "!!null"
	case bool:
		return "!!bool"
	case int64, uint64:
		return "!!int"
	case float64:
		return "!!float"
	}
	return "!!str"
}

// KeyName returns a mapping's key as JSON has it: `on` is "true", and `0x10` is "16".
func KeyName(key *yaml.Node) (string, error) {
	if Resolve(key).Kind != yaml.ScalarNode {
		return "", errorAt(key, "a key is itself a mapping or a list: if this is a template's {{ }}, render it first or quote it")
	}
	value, err := Scalar(Resolve(key))
	switch value := value.(type) {
	case string:
		return value, nil
	case bool:
		return strconv.FormatBool(value), nil
	case int64:
		return strconv.FormatInt(value, 10), nil
	case float64:
		return strconv.FormatFloat(value, 'g', -1, 32), nil
	}
	if err == nil {
		err = errorAt(key, "kubectl cannot read the key %q: quote it", key.Value)
	}
	return "", err
}
