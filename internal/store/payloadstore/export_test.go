package payloadstore

// FillSending takes all the room for large chunks, and reports whether it was all free.
func (s *Store) FillSending() bool { return s.sending.TryAcquire(bytesAtOnce) }
