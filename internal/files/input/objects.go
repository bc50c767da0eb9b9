package input

import "go.yaml.in/yaml/v3"

// noFields is the Node of a document that is kept only as JSON.
var noFields = &yaml.Node{Kind: yaml.MappingNode, Tag: "!!map"}

// ParseObjects is Parse for the objects of a cluster, which may be very many. It keeps only each
// one's type, line and JSON, so a Node is an empty mapping. It refuses an object past MaxObjectSize.
func ParseObjects(name string, data []byte) ([]Document, error) {
	return parseFile(name, data, (*Parser).objects)
}

// ReadObjects is Read with ParseObjects for each file.
func ReadObjects(name string) ([]Document, error) { return read(name, ParseObjects) }

func (p *Parser) objects(part Part) ([]Document, error) {
	if err := CheckObjectSizes(p.name, part); err != nil {
		return nil, err
	}
	return Collect(p, part, func(doc Document) (Document, error) {
		// A document that has no JSON keeps its Node, and reports the cause if it is asked for JSON.
		if data, err := doc.JSON(); err == nil {
			doc.Node, doc.packed = noFields, &packed{json: data}
		}
		return doc, nil
	})
}
