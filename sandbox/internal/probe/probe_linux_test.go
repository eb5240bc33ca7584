package probe

import (
	"slices"
	"testing"
	"testing/fstest"

	"example.com/hoplog/verifier/rules/isolation"
)

func TestCgroupLimits(t *testing.T) {
	tree := fstest.MapFS{}
	for name, text := range map[string]string{
		"user/pod/memory.max": "max\n", "user/memory.max": "4096\n",
		"user/pod/pids.max": "64\n", "user/pids.max": "1000\n",
		"user/pod/cpu.max": "150000 100000\n", "user/cpu.max": "max 100000\n",
		"memory/pod/memory.limit_in_bytes": "8192\n", "memory/memory.limit_in_bytes": "9223372036854771712\n",
		"cpu,cpuacct/pod/cpu.cfs_quota_us": "50000\n", "cpu,cpuacct/pod/cpu.cfs_period_us": "100000\n",
		"cpu,cpuacct/cpu.cfs_quota_us": "-1\n", "cpu,cpuacct/cpu.cfs_period_us": "100000\n",
	} {
		tree[name] = &fstest.MapFile{Data: []byte(text)}
	}
	for groups, want := range map[string]isolation.Limits{
		"0::/user/pod\n":                      {Memory: 4096, Pids: 64, MilliCPUs: 1500},
		"4:memory:/pod\n2:cpu,cpuacct:/pod\n": {Memory: 8192, MilliCPUs: 500},
		"4:memory:/\n2:cpu,cpuacct:/\n0::/\n": {},
	} {
		if got := cgroupLimits(tree, groups); got != want {
			t.Errorf("%q: got %+v, want %+v", groups, got, want)
		}
	}
}

func TestStatusCountsEveryCapabilitySet(t *testing.T) {
	v, err := parseStatus("Uid:\t5\t6\t5\t5\nCapInh:\t0\nCapPrm:\t0\nCapEff:\t0\nCapBnd:\t200000\nCapAmb:\t1\nSeccomp:\t2\n")
	if err != nil || v.UID != 6 || !slices.Equal(v.Capabilities, []int{0, 21}) || v.NoNewPrivs || !v.Seccomp {
		t.Errorf("got %+v, %v", v, err)
	}
	if _, err := parseStatus("Uid:\t5\t6\t5\t5\n"); err == nil {
		t.Error("missing capability sets passed as empty")
	}
}
