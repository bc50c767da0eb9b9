package convert

import (
	"bytes"
	"encoding/json"

	"sigs.k8s.io/yaml"

	"github.com/crdshift/crdshift/internal/files/input"
)

// Join returns texts as one stream that kubectl reads. format is "json", "yaml", or empty to keep each as it is.
func Join(texts [][]byte, format string) ([]byte, error) {
	if format == "json" {
		return joinJSON(texts)
	}
	allJSON := format == ""
	for _, text := range texts {
		allJSON = allJSON && input.IsJSON(text)
	}
	var out []byte
	for _, text := range texts {
		if len(out) > 0 && !bytes.HasSuffix(out, []byte("\n")) {
			out = append(out, '\n')
		}
		if len(out) > 0 && !allJSON && !bytes.HasPrefix(text, []byte("---")) {
			out = append(out, "---\n"...)
		}
		if !allJSON && input.IsJSON(text) {
			data, err := joinJSON([][]byte{text})
			if err != nil {
				return nil, err
			}
			if text, err = yaml.JSONToYAML(data); err != nil {
				return nil, err
			}
		}
		out = append(out, text...)
	}
	return out, nil
}

// joinJSON returns the one object in texts, or a List of them all.
func joinJSON(texts [][]byte) ([]byte, error) {
	var objects [][]byte
	for _, text := range texts {
		parser := input.NewParser("the output")
		for _, part := range input.Split(text) {
			found, err := input.Collect(parser, part, input.Document.JSON)
			if err != nil {
				return nil, err
			}
			objects = append(objects, found...)
		}
	}
	data := bytes.Join(objects, []byte(","))
	if len(objects) != 1 {
		data = []byte(`{"apiVersion":"v1","kind":"List","items":[` + string(data) + `]}`)
	}
	var out bytes.Buffer
	err := json.Indent(&out, append(data, '\n'), "", "  ")
	return out.Bytes(), err
}
