package migrate

import "sync"

// Progress is how far a run has got. migrations.Progress explains it.
type Progress struct {
	Phase       string
	CRD         string
	Done, Total int
	For         string
}

// progress calls the caller's function, which may be nil, never twice at once.
type progress struct {
	mu   sync.Mutex
	tell func(Progress)
}

// count says how far a phase has got with a CRD. total is zero where it is not known.
func (p *progress) count(phase, crd string, done, total int) {
	p.send(Progress{Phase: phase, CRD: crd, Done: done, Total: total})
}

// wait says what the run is waiting for.
func (p *progress) wait(what string) { p.send(Progress{Phase: PhaseWait, For: what}) }

func (p *progress) send(news Progress) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.tell != nil {
		p.tell(news)
	}
}
