package tools

import "github.com/remit/remit/internal/base/turns"

// ArgumentsRoom is what a server's large arguments count against.
func (b *Bridge) ArgumentsRoom(server string) *turns.Pool { return b.room.of(server).arguments }
