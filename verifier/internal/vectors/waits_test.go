package vectors

import "example.com/hoplog/log/record"

func waits(v *set) {
	const want = "INVALID consistency=FAIL chain=PASS inclusion=PASS"
	for _, moment := range []struct {
		name string
		next int
	}{{"open", hopFreeze}, {"freeze", hopStart}, {"terminal", hopRelease}} {
		add := func(name, why string, edit func(*scene, *record.Body)) {
			v.add(moment.name+"-"+name, why, want, func(s *scene) {
				s.releasedWith(moment.next, func() { s.EditBody = func(b *record.Body) { edit(s, b) } })
			})
		}
		add("not-cited", "The next hop cites no checkpoint.", func(_ *scene, b *record.Body) { b.Awaited = nil })
		add("too-early", "The cited checkpoint does not yet hold the awaited hop.", func(s *scene, b *record.Body) {
			b.Awaited.Checkpoint = s.Log.CheckpointAt(s.Hops[moment.next-1].Index)
		})
		add("from-a-fork", "The cited checkpoint is from another history.", func(s *scene, b *record.Body) {
			b.Awaited.Checkpoint = s.fork(s.Log.Size()).Checkpoint()
		})
		add("unsigned", "The cited checkpoint is signed by another key.", func(s *scene, b *record.Body) {
			key := s.Log.Key
			s.Log.Key = s.Key(s.Origin)
			b.Awaited.Checkpoint, s.Log.Key = s.Log.Checkpoint(), key
		})
	}
	v.add("freeze-cites-open", "The start cites the open hop, and never waited for the freeze.", want, func(s *scene) {
		s.releasedWith(hopStart, func() { s.EditBody = func(b *record.Body) { b.Awaited.Seq = hopOpen } })
	})
	v.add("no-waiting-moment", "A hop claims to have waited for a plain event.", want, func(s *scene) {
		s.releasedWith(hopLast, func() { s.EditBody = func(b *record.Body) { b.Awaited = s.Await(hopFirst) } })
	})
}
