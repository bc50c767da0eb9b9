package git

import (
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"testing/fstest"
)

// Tree is the files of one commit, from the repository's root. A file is read from Git when it is opened.
type Tree struct {
	// listing has every file with no content, and with its object's ID in Sys.
	listing fstest.MapFS
}

// Resolve returns the tree of a revision, and where in it a path is. As for git, the path starts at the
// repository's root, unless it begins with ./ or ../
func Resolve(ref, name string) (*Tree, string, error) {
	prefix, err := Prefix()
	if err != nil {
		return nil, "", err
	}
	name = filepath.ToSlash(name)
	if first, _, _ := strings.Cut(name, "/"); first == "." || first == ".." {
		name = prefix + name
	}
	if name = path.Clean(name); !fs.ValidPath(name) {
		return nil, "", fmt.Errorf("%s is outside the Git repository", name)
	}
	commit := commitOf(ref)
	if commit == "" {
		return nil, "", unknownRevision(ref)
	}
	t, err := list(commit)
	return t, name, err
}

func list(commit string) (*Tree, error) {
	entries, err := run("", "ls-tree", "-r", "-z", "--full-tree", commit)
	if err != nil {
		return nil, err
	}
	t := &Tree{fstest.MapFS{}}
	var links []*fstest.MapFile
	for entry := range strings.SplitSeq(entries, "\x00") {
		head, name, _ := strings.Cut(entry, "\t")
		// The head is the mode, the type and the ID. A submodule is no blob.
		if fields := strings.Fields(head); len(fields) == 3 && fields[1] == "blob" {
			if t.listing[name] = (&fstest.MapFile{Sys: fields[2]}); fields[0] == "120000" {
				links = append(links, t.listing[name])
			}
		}
	}
	return t, readLinks(links)
}

// readLinks gives symbolic links their targets.
func readLinks(links []*fstest.MapFile) error {
	if len(links) == 0 {
		return nil
	}
	var ids strings.Builder
	for _, link := range links {
		fmt.Fprintln(&ids, link.Sys)
	}
	out, err := run(ids.String(), "cat-file", "--batch=%(objectsize)")
	if err != nil {
		return err
	}
	for _, link := range links {
		head, rest, _ := strings.Cut(out, "\n")
		size, err := strconv.Atoi(head)
		if err != nil || size >= len(rest) {
			return fmt.Errorf("git cat-file: %s", head)
		}
		link.Mode, link.Data, out = fs.ModeSymlink, []byte(rest[:size]), rest[size+1:]
	}
	return nil
}

// Stat is Open with no need for the content.
func (t *Tree) Stat(name string) (fs.FileInfo, error) { return t.listing.Stat(name) }

// Open implements fs.FS.
func (t *Tree) Open(name string) (fs.File, error) {
	info, err := t.Stat(name)
	if err != nil || info.IsDir() {
		return t.listing.Open(name)
	}
	text, err := run("", "cat-file", "blob", fmt.Sprint(info.Sys()))
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	return fstest.MapFS{name: {Data: []byte(text)}}.Open(name)
}
