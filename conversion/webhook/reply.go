package webhook

import (
	"net/http"
	"strconv"
	"time"

	"github.com/crdshift/crdshift/internal/object/jsontree"
)

// replyGrace lets a review that has timed out say so.
const replyGrace = 5 * time.Second

var closeObjects = []byte("]}}")

func (r *review) reply(w http.ResponseWriter) {
	head := jsontree.AppendString(append(make([]byte, 0, 256), `{"kind":"ConversionReview","apiVersion":`...), r.apiVersion)
	head = jsontree.AppendString(append(head, `,"response":{"uid":`...), r.uid)
	if r.failure != nil {
		head = jsontree.AppendString(append(head, `,"result":{"status":"Failure","message":`...), r.failure.Error())
		write(w, append(head, "}}}"...))
		return
	}
	head = append(head, `,"result":{"status":"Success"},"convertedObjects":[`...)
	write(w, head, r.body.data[:r.body.written], r.body.overflow.Bytes(), closeObjects)
}

func write(w http.ResponseWriter, parts ...[]byte) {
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(size))
	for _, part := range parts {
		if _, err := w.Write(part); err != nil {
			return // the API server has gone, and reports that itself
		}
	}
}
