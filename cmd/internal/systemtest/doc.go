// Package systemtest has no code to call. Its tests build hoplog, and run the
// log, the witness and the runner as real processes: killed at random, on full
// disks, and on S3 and MySQL. They need the tag long. Its benchmarks set the
// log beside Tessera's own server.
package systemtest
