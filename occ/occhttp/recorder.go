package occhttp

import (
	"bufio"
	"maps"
	"net"
	"net/http"
	"slices"
)

// A recorder keeps a handler's response, so that it can be stored. It also holds the response
// back from the client, until the handler flushes or the body outgrows the limit.
type recorder struct {
	client  http.ResponseWriter
	maxBody int64 // the most bytes to keep

	outerHeader http.Header // as outer middleware had set it
	header      http.Header // the handler's to change
	sentHeader  http.Header // as it was when the handler wrote the status

	status    int // 0 until the handler writes one
	body      []byte
	tooLarge  bool // the body has outgrown maxBody, and is no longer kept
	streaming bool // the client has been sent the status, and gets each write at once
}

func newRecorder(w http.ResponseWriter, maxBody int64) *recorder {
	return &recorder{client: w, maxBody: maxBody, outerHeader: w.Header().Clone(), header: w.Header().Clone()}
}

func (rec *recorder) Header() http.Header { return rec.header }

func (rec *recorder) WriteHeader(status int) {
	if rec.status == 0 && status >= http.StatusOK { // a 1xx is not the answer
		rec.status = status
		rec.sentHeader = rec.header.Clone()
	}
}

func (rec *recorder) Write(p []byte) (int, error) {
	rec.WriteHeader(http.StatusOK)
	if rec.tooLarge || int64(len(rec.body)+len(p)) > rec.maxBody {
		rec.startStreaming()
		rec.tooLarge = true
		rec.body = nil
		return rec.client.Write(p)
	}
	rec.body = append(rec.body, p...)
	if rec.streaming {
		// The handler must write on if the client has left: its retry wants the whole body.
		_, _ = rec.client.Write(p)
	}
	return len(p), nil
}

func (rec *recorder) Flush() {
	rec.WriteHeader(http.StatusOK)
	rec.startStreaming()
	_ = http.NewResponseController(rec.client).Flush()
}

// Hijack refuses, since what went over a raw connection could not be replayed.
func (rec *recorder) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	return nil, nil, http.ErrNotSupported
}

// Unwrap lets an [http.ResponseController] set deadlines.
func (rec *recorder) Unwrap() http.ResponseWriter { return rec.client }

// startStreaming sends the client what has been held back.
func (rec *recorder) startStreaming() {
	if rec.streaming {
		return
	}
	rec.streaming = true
	clear(rec.client.Header())
	maps.Copy(rec.client.Header(), rec.sentHeader)
	rec.client.WriteHeader(rec.status)
	if len(rec.body) > 0 {
		_, _ = rec.client.Write(rec.body) //nolint:gosec // the handler's own bytes, under its own Content-Type
	}
}

// finish sends the client the rest of the response, once the handler has returned.
func (rec *recorder) finish() {
	rec.startStreaming()
	maps.Copy(rec.client.Header(), rec.header) // for trailers
}

// storedResponse returns the response with only the named headers. It leaves out those that outer
// middleware set, such as a compressor, which will set them afresh for a replay.
func (rec *recorder) storedResponse(headers []string) storedResponse {
	res := storedResponse{Status: rec.status, Header: http.Header{}, TooLarge: rec.tooLarge, body: rec.body}
	for name, values := range rec.sentHeader {
		isWanted := slices.Contains(headers, http.CanonicalHeaderKey(name))
		isFromOuter := slices.Equal(values, rec.outerHeader[name])
		if isWanted && !isFromOuter {
			res.Header[name] = values
		}
	}
	return res
}
