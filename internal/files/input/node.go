package input

import "go.yaml.in/yaml/v3"

// Entry is one field of a mapping.
type Entry struct {
	Name       string // the key as JSON has it
	Key, Value *yaml.Node
	// Merged is set where the field came through a merge key.
	Merged bool
}

// Resolve returns what an alias stands for, and any other node itself.
func Resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// IsMerge reports whether a key is the merge key, <<.
func IsMerge(key *yaml.Node) bool {
	return key.Kind == yaml.ScalarNode && key.Value == "<<" && key.ShortTag() == "!!merge"
}

// Entries returns the fields of a mapping as kubectl sees them. A later key
// beats an earlier one, and so, unlike in the YAML standard, does a later merge.
func Entries(mapping *yaml.Node) ([]Entry, error) { return entriesBy(KeyName, mapping) }

// WrittenEntries is Entries with each key's text for its Name, so that on and true are two fields.
func WrittenEntries(mapping *yaml.Node) ([]Entry, error) {
	return entriesBy(func(key *yaml.Node) (string, error) { return Resolve(key).Value, nil }, mapping)
}

func entriesBy(name func(key *yaml.Node) (string, error), mapping *yaml.Node) ([]Entry, error) {
	list := entryList{name: name, entries: make([]Entry, 0, len(mapping.Content)/2)}
	err := list.addMapping(mapping, false)
	return list.entries, err
}

type entryList struct {
	name    func(key *yaml.Node) (string, error)
	entries []Entry
	index   map[string]int // made once a search of entries would be slow
}

func (l *entryList) addMapping(mapping *yaml.Node, merged bool) error {
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		key, value := mapping.Content[i], mapping.Content[i+1]
		if IsMerge(key) {
			if err := l.merge(value); err != nil {
				return err
			}
			continue
		}
		name, err := l.name(key)
		if err != nil {
			return err
		}
		l.set(Entry{Name: name, Key: key, Value: value, Merged: merged})
	}
	return nil
}

func (l *entryList) merge(value *yaml.Node) error {
	sources := []*yaml.Node{value}
	if value.Kind == yaml.SequenceNode {
		sources = value.Content
	}
	for i := len(sources) - 1; i >= 0; i-- {
		source := Resolve(sources[i])
		if source.Kind != yaml.MappingNode {
			return errorAt(value, "the merge key << takes a mapping or a list of mappings")
		}
		if err := l.addMapping(source, true); err != nil {
			return err
		}
	}
	return nil
}

func (l *entryList) set(entry Entry) {
	const searchedUpTo = 16
	if l.index == nil && len(l.entries) > searchedUpTo {
		l.index = make(map[string]int, cap(l.entries))
		for i, e := range l.entries {
			l.index[e.Name] = i
		}
	}
	if l.index == nil {
		for i := range l.entries {
			if l.entries[i].Name == entry.Name {
				l.entries[i] = entry
				return
			}
		}
	} else if i, found := l.index[entry.Name]; found {
		l.entries[i] = entry
		return
	} else {
		l.index[entry.Name] = len(l.entries)
	}
	l.entries = append(l.entries, entry)
}

// Lookup follows field names down from n, through aliases and merges. It
// returns nil where one is absent.
func Lookup(n *yaml.Node, names ...string) *yaml.Node {
	n = Resolve(n)
	if len(names) == 0 {
		return n
	}
	if n.Kind != yaml.MappingNode {
		return nil
	}
	entries, _ := Entries(n) // a bad key is NodeJSON's to report; those before it serve
	for _, e := range entries {
		if e.Name == names[0] {
			return Lookup(e.Value, names[1:]...)
		}
	}
	return nil
}

// Text returns the text of the scalar that Lookup finds, or "".
func Text(n *yaml.Node, names ...string) string {
	if n = Lookup(n, names...); n == nil || n.Kind != yaml.ScalarNode {
		return ""
	}
	return n.Value
}
