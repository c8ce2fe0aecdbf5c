// Package must shortens the steps of a test that are not expected to fail.
package must

// Get panics on an error, so it works in any goroutine.
func Get[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
