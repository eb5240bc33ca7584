//go:build linux

package main

import "testing"

func TestApproveAndShred(t *testing.T) { t.Parallel(); runAgentScript(t, "approvals") }
