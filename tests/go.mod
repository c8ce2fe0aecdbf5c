module github.com/remit/remit/tests

go 1.26.0
