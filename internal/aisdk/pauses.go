package aisdk

import (
	"cmp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// A pause is the one that the job has made last, until it is answered.
type pause struct {
	id         string
	request    jsontext.Value
	byOperator bool
	// tool is what the pause asks for. call shows it, and may be nil for an operator's pause.
	tool tool
	call *call
}

// pauseData is that of a data-pause part, which each later chunk with its id replaces.
type pauseData struct {
	ID       string         `json:"id"`
	Request  jsontext.Value `json:"request"`
	Approver string         `json:"approver"`
	// Status is "waiting", and then "approved", "refused" or "ended".
	Status string `json:"status"`
}

func pauseOf(fields object) *pause {
	p := &pause{
		id:         fields.text("id"),
		request:    or(fields["request"], "{}"),
		byOperator: fields.text("approver") == "operator",
		tool:       toolOf(fieldsOf(fields["request"])),
	}
	if p.tool.name == "" {
		p.tool = tool{id: cmp.Or(p.tool.id, p.id), name: "approval", input: p.request}
	}
	return p
}

// showPause shows a pause, and ends the reply if the client is to answer it. Up to that end
// the chunks are the same whether it is open or not, so a replay numbers its parts as the
// client that stayed has them.
func (r *Reply) showPause(p *pause, open bool) {
	r.pause = p
	if c := r.findCall(p.tool); c != nil && !c.asked {
		p.call = c
		c.id = cmp.Or(c.id, p.tool.id)
		c.asked = true
		// Of the calls that have its id, this one gets the next result.
		r.calls = append(slices.DeleteFunc(r.calls, func(other *call) bool { return other == c }), c)
	}
	if p.byOperator {
		r.showOperatorPause("waiting")
		return
	}
	r.placeApproval(p)
	if open {
		r.show(Chunk{Type: "tool-approval-request", ApprovalID: p.id, ToolCallID: p.call.part()})
	}
	r.closeStep()
	if open {
		r.end(Chunk{Type: "finish"})
	}
}

// placeApproval gives the pause a part that the client will send an answer for: one in the last
// step, in which every other call is settled. A part cannot move, so a call may get a second.
func (r *Reply) placeApproval(p *pause) {
	othersWait := r.stepWaits(p.call)
	if p.call != nil && p.call.step == r.steps && !othersWait {
		return
	}
	if othersWait {
		r.closeStep()
	}
	if p.call == nil {
		p.call = r.addCall(p.tool)
		p.call.asked = true
	}
	r.addPart(p.call, p.tool)
}

// showAnswer closes the pause. Any answer but {approved: false} lets the call go on.
func (r *Reply) showAnswer(answer object) {
	p := r.pause
	if p == nil { // its event was quarantined
		return
	}
	refused := answer["approved"].Kind() == 'f'
	switch {
	case p.byOperator && refused:
		r.showOperatorPause("refused")
	case p.byOperator:
		r.showOperatorPause("approved")
	case !refused:
		// The client would send the answer of a part that stayed approval-responded again.
		r.showInput(p.call, p.tool)
	}
	if refused && p.call != nil {
		r.showRefusal(p.call)
	}
	r.pause = nil
}

func (r *Reply) showOperatorPause(status string) {
	p := r.pause
	r.show(Chunk{Type: "data-pause", ID: p.id, Data: pauseData{ID: p.id, Request: p.request, Approver: "operator", Status: status}})
}
