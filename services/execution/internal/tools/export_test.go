package tools

import (
	"time"

	"github.com/remit/remit/internal/base/turns"
)

// ArgumentsRoom is what a server's large arguments count against.
func (b *Bridge) ArgumentsRoom(server string) *turns.Pool { return b.room.of(server).arguments }

// Pace gives the turns of a namespace's calls of a tool, and how long the next may keep one.
func (b *Bridge) Pace(namespace, tool string) (*turns.Gate, time.Duration) {
	p := b.room.paceOf(namespace, tool)
	return &p.gate, p.hold()
}
