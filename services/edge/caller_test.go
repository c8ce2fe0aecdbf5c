package edge_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
)

// caller makes plain HTTP requests to one listener.
type caller struct {
	t       *testing.T
	address string
}

// request makes a request such as "GET /whoami", with headers as name and value pairs.
func (c caller) request(token, route string, body io.Reader, headers ...string) *http.Request {
	c.t.Helper()
	verb, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(c.t.Context(), verb, "http://"+c.address+path, body)
	if err != nil {
		c.t.Fatal(err)
	}
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded") // as `curl -d` sends
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	return request
}

type reply struct {
	status int
	header http.Header
	body   string
}

func (c caller) send(request *http.Request) reply {
	c.t.Helper()
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		c.t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		c.t.Fatal(err)
	}
	return reply{response.StatusCode, response.Header, string(body)}
}

func (c caller) do(token, route, body string, headers ...string) reply {
	c.t.Helper()
	return c.send(c.request(token, route, strings.NewReader(body), headers...))
}

func (r reply) want(t *testing.T, status int, parts ...string) {
	t.Helper()
	if r.status != status {
		t.Errorf("got %d %.300s, want %d", r.status, r.body, status)
	}
	wantText(t, r.body, parts...)
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("got %.600s, want it to hold %s", text, part)
		}
	}
}

func wantMessage(t *testing.T, got, want proto.Message) {
	t.Helper()
	if !proto.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
