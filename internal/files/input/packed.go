package input

import "go.yaml.in/yaml/v3"

// packedDepth is how many levels of mappings a packed document's Node has, which is enough to tell which object it is.
const packedDepth = 3

// packed holds a document in a fifth of the memory of its nodes.
type packed struct {
	json []byte
	// It is the document at this index of part. ParseObjects does not keep the part.
	part  Part
	index int
}

// ParsePacked is Parse for documents that are many and large, and wanted as JSON. Each
// one's Node has only its top three levels, and empty lists.
func ParsePacked(name string, data []byte) ([]Document, error) {
	return parseFile(name, data, (*Parser).packedDocuments)
}

func (p *Parser) packedDocuments(part Part) ([]Document, error) {
	docs, err := Collect(p, part, func(doc Document) (Document, error) {
		// One that has no JSON stays as it is, and says so if it is asked.
		if data, err := doc.JSON(); err == nil {
			doc.Node, doc.packed = topOf(doc.Node, packedDepth), &packed{json: data, part: part}
		}
		return doc, nil
	})
	for i, doc := range docs {
		if doc.packed != nil {
			doc.packed.index = i
		}
	}
	return docs, err
}

func topOf(n *yaml.Node, depth int) *yaml.Node {
	top := *Resolve(n)
	top.Content = nil
	if top.Kind == yaml.MappingNode && depth > 0 {
		entries, _ := Entries(Resolve(n)) // it has JSON
		for _, e := range entries {
			top.Content = append(top.Content, topOf(e.Key, 0), topOf(e.Value, depth-1))
		}
	}
	return &top
}

// Lines returns those of the whole document, packed or not.
func (d Document) Lines() *Lines {
	if d.packed == nil || d.packed.part.Text == nil {
		return NewLines(d.Node)
	}
	docs, err := NewParser(d.File).Documents(d.packed.part)
	if err != nil { // a long List can be past a limit that each of its batches is within
		return NewLines(d.Node)
	}
	return NewLines(docs[d.packed.index].Node)
}
