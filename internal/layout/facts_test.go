package layout_test

import (
	"errors"
	"os"
	"reflect"
	"regexp"
	"slices"
	"testing"

	"github.com/runctl/runctl/internal/chat"
	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/layout/rows"
	"github.com/runctl/runctl/internal/run"
	"github.com/runctl/runctl/internal/store"
)

// everyFact has a value of each type of fact.
var everyFact = []chat.Fact{
	chat.RunStarted{Run: &run.Run{ID: "r"}},
	chat.RunBound{Run: &run.Run{ID: "r"}},
	chat.RunMoved{},
	chat.RunLost{},
	chat.EventAppended{Run: &run.Run{ID: "r"}},
	chat.RunChanged{Run: &run.Run{ID: "r"}},
	chat.RunEnded{Run: &run.Run{ID: "r"}},
	chat.MessageQueued{},
	chat.MessageWithdrawn{},
	chat.MessagesClaimed{},
	chat.ClaimExtended{},
	chat.ClaimAcked{},
	chat.MessagesReturned{},
	chat.MessagesExpired{},
	chat.MessageTaken{},
	chat.JobHandedOver{},
	chat.JobEnded{},
	chat.JobMessageWithdrawn{},
	chat.QueueCleared{},
	chat.MessageFailed{},
	chat.MessageRetried{},
	chat.FailedMessageDropped{},
	chat.StepAdded{},
	chat.StepClosed{},
	chat.StepsForgotten{},
	chat.SessionExpired{},
	chat.SessionErased{},
}

func TestEveryFactIsListed(t *testing.T) {
	t.Parallel()
	source, err := os.ReadFile("../chat/facts.go")
	if err != nil {
		t.Fatal(err)
	}
	for _, declared := range regexp.MustCompile(`func \((\w+)\) fact\(`).FindAllStringSubmatch(string(source), -1) {
		if !slices.ContainsFunc(everyFact, func(f chat.Fact) bool { return reflect.TypeOf(f).Name() == declared[1] }) {
			t.Errorf("add chat.%s to everyFact", declared[1])
		}
	}
}

func TestRowsStoreEveryFactAndNoLayoutDropsOne(t *testing.T) {
	eachLayout(t, func(f *fixture) {
		_, onRows := f.Layout.(rows.Layout)
		f.start(alices, "r")
		var unknown []string
		for _, fact := range everyFact {
			err := f.store.View(f.Context(), nil, func(tx *store.Tx) error {
				stored, err := f.Open(tx, alices)
				if err != nil {
					return err
				}
				if _, err := stored.Run("r"); err != nil {
					return err
				}
				return stored.Save([]chat.Fact{fact})
			})
			if errors.Is(err, layout.ErrUnknownFact) {
				unknown = append(unknown, reflect.TypeOf(fact).Name())
			}
		}
		if onRows {
			f.equal("the facts that rows does not store", unknown, "[]")
		} else {
			f.equal("the facts that agents-api refuses", unknown, "[MessageTaken JobHandedOver JobEnded JobMessageWithdrawn QueueCleared "+
				"MessageFailed MessageRetried FailedMessageDropped StepAdded StepClosed StepsForgotten]")
		}
	})
}
