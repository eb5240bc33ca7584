//go:build long

package study

import (
	"testing"

	"example.com/hoplog/sandbox/sandboxtest"
)

func TestLongEveryCallerOperationAndState(t *testing.T) { noneWrong(t, Roles(sandboxtest.Plain(t))) }
