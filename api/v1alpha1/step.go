package v1alpha1

// Step is one change. It has exactly one action, and any of At, When, Only and Stash.
type Step struct {
	// At runs the step once for each match of this path. The step's own paths are
	// relative to the match, and "." is the match itself.
	At string `json:"at,omitempty"`
	// When is CEL, asked once a match. A step that has it is never inverted.
	When string `json:"when,omitempty"`
	// Only runs the step as written, in this direction alone.
	Only Direction `json:"only,omitempty"`
	// Stash is false if what the step drops is gone for good. By default the webhook keeps that in the stash.
	Stash *bool `json:"stash,omitempty"`

	// Remove drops the field at this path, and leaves its parent.
	Remove string `json:"remove,omitempty"`
	// Add declares a field that only the new version has. Going back drops it.
	Add string `json:"add,omitempty"`
	// Move moves a field, creates its new parents, and drops those that it emptied.
	Move *Transfer `json:"move,omitempty"`
	// Copy is Move, keeping the source.
	Copy *Transfer `json:"copy,omitempty"`
	// Default fills a field where it is absent and its parent exists.
	Default *Default `json:"default,omitempty"`
	// Map replaces listed scalars. Others pass.
	Map *Map `json:"map,omitempty"`
	// Negate turns a boolean into its opposite, and may move it.
	Negate *Negate `json:"negate,omitempty"`
	// Cast changes a value's type.
	Cast *Cast `json:"cast,omitempty"`
	// Wrap turns the value at this path into a list of one.
	Wrap string `json:"wrap,omitempty"`
	// Unwrap turns the list at this path into its first element.
	Unwrap string `json:"unwrap,omitempty"`
	// MapToList turns a map into a list, sorted by key.
	MapToList *Entries `json:"mapToList,omitempty"`
	// ListToMap turns a list into a map.
	ListToMap *Entries `json:"listToMap,omitempty"`
	// Filter keeps some elements of a list.
	Filter *Filter `json:"filter,omitempty"`
	// DropZero drops the field at this path if it is "", 0, false, [] or {}.
	DropZero string `json:"dropZero,omitempty"`
	// Set maps paths to CEL. It evaluates all on the same input, then writes.
	// optional.none() removes the field.
	Set map[string]string `json:"set,omitempty"`
	// Finalizer renames or drops one of the object's finalizers.
	Finalizer *Finalizer `json:"finalizer,omitempty"`
	// Require stops convert, plan and migrate where its rule does not hold.
	Require *Require `json:"require,omitempty"`
	// Emit is CEL for another object, created in the namespace of its source.
	Emit string `json:"emit,omitempty"`
	// Call names a Go function that a program built on the library registered.
	Call string `json:"call,omitempty"`
	// Steps is a block of steps.
	Steps []Step `json:"steps,omitempty"`
	// Use runs a block from spec.blocks of any loaded Migration.
	Use string `json:"use,omitempty"`
	// Todo is an open decision in a scaffold. Nothing runs until it is replaced.
	Todo string `json:"todo,omitempty"`
}

// Direction is the way in which a Migration runs.
type Direction string

// The directions.
const (
	Forward  Direction = "forward"
	Backward Direction = "backward"
)

// Transfer is the argument of move and copy.
type Transfer struct {
	// From is the path of the source.
	From string `json:"from"`
	// To is the path of the destination.
	To string `json:"to"`
	// OnConflict applies where To holds a different value. The default is fail.
	OnConflict Conflict `json:"onConflict,omitempty"`
}

// Conflict says what happens to a destination that holds a different value.
type Conflict string

// The ways to settle a conflict.
const (
	ConflictFail      Conflict = "fail"
	ConflictKeep      Conflict = "keep"
	ConflictOverwrite Conflict = "overwrite"
)

// Default is the argument of default. It has either Value or CEL.
type Default struct {
	// Path is the field to fill.
	Path string `json:"path"`
	// Value is any JSON value.
	Value any `json:"value,omitempty"`
	// CEL computes the value.
	CEL string `json:"cel,omitempty"`
}

// Map is the argument of map.
type Map struct {
	// Path is the field to change.
	Path string `json:"path"`
	// Values maps the text of an old scalar to the new scalar.
	Values map[string]any `json:"values"`
}

// Negate is the argument of negate.
type Negate struct {
	// From is the path of the boolean.
	From string `json:"from"`
	// To is the path of its opposite. Without it the value stays where it is, which works only across versions.
	To string `json:"to,omitempty"`
}

// Finalizer is the argument of finalizer.
type Finalizer struct {
	// From is the old finalizer.
	From string `json:"from"`
	// To is its new name. Without it the finalizer is dropped.
	To string `json:"to,omitempty"`
}

// Cast is the argument of cast.
type Cast struct {
	// Path is the field to change.
	Path string `json:"path"`
	// From is the old type.
	From Type `json:"from"`
	// To is the new type.
	To Type `json:"to"`
}

// Type is what cast converts between.
type Type string

// The types, in three families. A cast stays within one.
const (
	TypeString  Type = "string"
	TypeInteger Type = "integer"
	TypeNumber  Type = "number"
	TypeBoolean Type = "boolean"

	TypeDuration     Type = "duration"
	TypeSeconds      Type = "seconds"
	TypeMilliseconds Type = "milliseconds"

	TypeYAML   Type = "yaml"
	TypeJSON   Type = "json"
	TypeObject Type = "object"
)

// Entries is the argument of mapToList and listToMap.
type Entries struct {
	// Path is the map or the list.
	Path string `json:"path"`
	// Key is the field of a list element that holds the map's key.
	Key string `json:"key"`
	// Value is the field of a list element that holds the map's value. Without
	// it, the key joins the entry's own fields.
	Value string `json:"value,omitempty"`
}

// Filter is the argument of filter.
type Filter struct {
	// Path is the list.
	Path string `json:"path"`
	// Keep is CEL, in which self is the element.
	Keep string `json:"keep"`
}

// Require is the argument of require.
type Require struct {
	// Rule is CEL that has to hold.
	Rule string `json:"rule"`
	// Message tells the object's owner what to do.
	Message string `json:"message"`
}
