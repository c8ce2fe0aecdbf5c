// Package mesh carries commands and queries between services, over NATS micro.
//
// Every call, unary or streaming, is the same exchange. The caller sends the request, and pulls until a reply is marked
// as the last. A replica answers each pull within a few seconds, even if it has nothing to send. So each side soon
// notices if the other dies, and neither can flood the other. A quick unary call is one request and one reply.
package mesh

import (
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	"github.com/remit/remit/internal/base/ids"
	"github.com/remit/remit/internal/base/turns"
)

const (
	headerCall   = "Remit-Call"   // the exchange's id, for cancelling it
	headerCaller = "Remit-Caller" // the resolved token of a public call
	headerMore   = "Remit-More"   // further requests; see CallSeveral
	headerNext   = "Remit-Next"   // where to pull; absent from the last reply
	headerParts  = "Remit-Parts"  // where to fetch a body too large for one message
	headerOpen   = "Remit-Open"   // the handler has accepted the stream
	headerFailed = "Remit-Failed" // the last item is a google.rpc.Status
)

// The values of headerFailed.
const (
	failedAnswered = "answered" // the handler knows what happened
	failedLost     = "lost"     // see Unanswered
)

const peerPrefix = "remit.peer."

// Conn is one process's connection to the mesh.
type Conn struct {
	// Cores is shared by all the services in the process.
	Cores *turns.Cores

	nats *nats.Conn
	log  *slog.Logger
	// prefix starts the subjects that reach this process alone.
	prefix string
	// direct holds a func(*nats.Msg) for each such subject in use. None may block.
	direct sync.Map
}

// Join puts a NATS connection on the mesh under a process's name.
func Join(nc *nats.Conn, name string, log *slog.Logger) (*Conn, error) {
	c := &Conn{Cores: turns.NewCores(), nats: nc, log: log, prefix: peerPrefix + name + "." + ids.New("p") + "."}
	_, err := nc.Subscribe(c.prefix+"*", func(msg *nats.Msg) {
		if handle, ok := c.direct.Load(msg.Subject); ok {
			handle.(func(*nats.Msg))(msg)
			return
		}
		c.reply(msg.Reply, nats.Header{headerFailed: {failedLost}}, appendItem(nil, encodeError(errLost)))
	})
	if err != nil {
		return nil, fmt.Errorf("join the mesh: %w", err)
	}
	return c, nil
}

// NATS gives the connection underneath.
func (c *Conn) NATS() *nats.Conn { return c.nats }

// listen gives a fresh subject that reaches handle until it is deleted from c.direct.
func (c *Conn) listen(handle func(*nats.Msg)) string {
	subject := c.prefix + ids.New("x")
	c.direct.Store(subject, handle)
	return subject
}

func (c *Conn) reply(to string, header nats.Header, body []byte) {
	msg, drop := c.pack(to, header, body)
	if drop != nil {
		time.AfterFunc(partsLifetime, drop)
	}
	if err := c.nats.PublishMsg(msg); err != nil {
		c.log.Debug("a reply was lost", "error", err)
	}
}

// Broadcast sends a message to every replica that listens for its type. It may be lost.
func (c *Conn) Broadcast(message proto.Message) error {
	body, err := proto.Marshal(message)
	if err != nil {
		return err
	}
	return c.nats.Publish(broadcastSubject(message), body)
}

// Listen hands each broadcast of one type to handle, in order, until stop is called.
func Listen[T any, M Message[T]](c *Conn, handle func(M)) (stop func(), err error) {
	sub, err := c.nats.Subscribe(broadcastSubject(M(new(T))), func(msg *nats.Msg) {
		if message := M(new(T)); proto.Unmarshal(msg.Data, message) == nil {
			handle(message)
		}
	})
	return func() { _ = sub.Unsubscribe() }, err
}

// Message is a pointer to a generated message type.
type Message[T any] interface {
	*T
	proto.Message
}
