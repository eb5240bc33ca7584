package journal

import (
	"os"
	"sync/atomic"

	"example.com/hoplog/log/record"
)

// sharedHistory is the memory that a process's open journals divide among them, to find repeated content.
const sharedHistory = 64 << 20

// openJournals counts those journals, and heldHistory the bytes that they keep.
var openJournals, heldHistory atomic.Int64

// packerFor returns nil for a journal that was begun in format 1, which stays in that format.
func packerFor(file *os.File) *record.Packer {
	line := make([]byte, len(firstLine1))
	if _, err := file.ReadAt(line, 0); err == nil && string(line) == firstLine1 {
		return nil
	}
	return new(record.Packer)
}

// appendOpenings appends a hop's openings. The caller holds mu.
func (j *Journal) appendOpenings(b []byte, hop *record.Hop) []byte {
	for i := range hop.Openings {
		if j.packer == nil {
			b = hop.Openings[i].Append(b)
			continue
		}
		held := j.packer.Held()
		b = j.packer.Append(b, &hop.Openings[i], record.Limits{Memory: historyRoom(held)})
		heldHistory.Add(int64(j.packer.Held() - held))
	}
	return b
}

// historyRoom returns the memory for a journal that now holds so much. It is an equal share, as
// far as that is free: an idle journal keeps the larger share that it had when fewer were open.
func historyRoom(held int) int {
	share := sharedHistory / max(openJournals.Load(), 1)
	free := sharedHistory - heldHistory.Load() + int64(held)
	return int(max(min(share, free), 0))
}

// dropPacker gives the journal's history back. The caller holds mu.
func (j *Journal) dropPacker() {
	if j.packer != nil {
		heldHistory.Add(-int64(j.packer.Held()))
		j.packer = nil
	}
}
