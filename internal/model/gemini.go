package model

import "slices"

// gemini assembles Gemini's replies, in which each frame is a small reply of its own.
type gemini struct {
	reply      *node
	candidates indexed
}

func newGemini() assembler { return &gemini{reply: newObject(), candidates: indexed{}} }

func (g *gemini) add(frame *node, out *output) (bool, error) {
	g.reply.updateAll(frame, "candidates")
	for _, piece := range frame.get("candidates").list() {
		index := piece.get("index").count()
		if index == 0 {
			showCandidate(piece, out)
		} else {
			out.addUnshown(piece.get("content"))
		}
		candidate := g.candidates.at(index)
		if content := piece.get("content"); content.is('{') {
			mergeContent(candidate.object("content"), content)
		}
		mergeField(candidate, "citationMetadata", piece.get("citationMetadata"))
		candidate.updateAll(piece, "content", "citationMetadata")
	}
	return false, nil
}

func mergeContent(content, piece *node) {
	for _, part := range piece.get("parts").list() {
		previous := content.get("parts").last()
		switch {
		case joinable(previous, part):
			previous.extend("text", part.get("text"))
			previous.update("thoughtSignature", part.get("thoughtSignature"))
		case previous != nil && isText(part) && part.get("text").empty() && !isSigned(part):
			// An empty part often carries the finishReason, and the ordinary reply has none.
		default:
			content.extend("parts", newArray(part))
		}
	}
	content.updateAll(piece, "parts")
}

// joinable reports whether two parts are text of the same kind, with at most one signature between them.
func joinable(a, b *node) bool {
	return isText(a) && isText(b) && isThought(a) == isThought(b) && !(isSigned(a) && isSigned(b))
}

// isText reports whether a part is text, with no field that joining would lose.
func isText(part *node) bool {
	return part.get("text").is('"') && !slices.ContainsFunc(part.keys(), func(name string) bool {
		return name != "text" && name != "thought" && name != "thoughtSignature"
	})
}

func isThought(part *node) bool { return part.get("thought").is('t') }
func isSigned(part *node) bool  { return !part.get("thoughtSignature").empty() }

func (g *gemini) size() int { return g.reply.size() + g.candidates.array().size() }

func (g *gemini) finish() (*node, error) {
	if len(g.candidates) > 0 {
		g.reply.set("candidates", g.candidates.array())
	}
	if !geminiComplete(g.reply) {
		return nil, ErrCut
	}
	return g.reply, nil
}

func geminiComplete(reply *node) bool {
	if !reply.get("promptFeedback", "blockReason").empty() {
		return true
	}
	candidates := reply.get("candidates").list()
	return len(candidates) > 0 && !slices.ContainsFunc(candidates, func(candidate *node) bool {
		return candidate.get("finishReason").empty()
	})
}

func showCandidate(candidate *node, out *output) {
	for _, part := range candidate.get("content", "parts").list() {
		if isThought(part) {
			out.addReasoning(part.get("text"))
		} else {
			out.addText(part.get("text"))
		}
		out.addUnshown(part.get("functionCall"))
	}
}

func showGemini(reply *node, out *output) { showCandidate(reply.get("candidates").first(), out) }

func geminiUsage(reply *node) Usage {
	usage := reply.get("usageMetadata")
	return Usage{
		Input:  usage.get("promptTokenCount").count() + usage.get("toolUsePromptTokenCount").count(),
		Output: usage.get("candidatesTokenCount").count() + usage.get("thoughtsTokenCount").count(),
	}
}
