package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/runctl/runctl/internal/config"
	"github.com/runctl/runctl/internal/layout/agentsapi"
	"github.com/runctl/runctl/internal/record"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/wordpress"
)

// A QuarantineResult says what [Quarantine] did.
type QuarantineResult struct {
	Table string `json:"table"`
	Row   string `json:"row"`
	// KeptAs is the row of the same table that now has the bytes.
	KeptAs string `json:"kept_as"`
	Bytes  int    `json:"bytes"`
	// Missing says that there was no row, only a reference to it.
	Missing bool `json:"missing"`
}

func (s QuarantineResult) String() string {
	if s.Missing {
		return fmt.Sprintf("Row %s in %s is missing. While row %s exists, calls go on without it.\n", s.Row, s.Table, s.KeptAs)
	}
	return fmt.Sprintf("Row %s in %s is quarantined. Row %s has its %s.\n", s.Row, s.Table, s.KeptAs, count(s.Bytes, "byte"))
}

// Quarantine moves a corrupt row's bytes to another name, so that calls go on
// without it. It does the same for a missing row that another refers to, and
// refuses any other. Site 0 is the main site. Replicas and PHP may be running.
func Quarantine(ctx context.Context, db config.Database, siteID int64, name string) (QuarantineResult, error) {
	if !isManaged(name) {
		return QuarantineResult{}, errors.New("--quarantine takes a row of runctl's, or of PHP's run control or leases: copy its name from doctor's report")
	}
	target, err := db.Resolve()
	if err != nil {
		return QuarantineResult{}, err
	}
	st, install, err := open(ctx, target)
	if err != nil {
		return QuarantineResult{}, err
	}
	defer st.Close()
	sites, err := install.Sites(ctx)
	if err != nil {
		return QuarantineResult{}, err
	}
	siteID = cmp.Or(siteID, install.Main().ID)
	i := slices.IndexFunc(sites, func(site wordpress.Site) bool { return site.ID == siteID })
	if i < 0 {
		return QuarantineResult{}, fmt.Errorf("--site %d is no site of this installation", siteID)
	}
	site := sites[i]
	row, exists, err := locate(ctx, st, site, name)
	if err != nil {
		return QuarantineResult{}, err
	}
	if err := checkQuarantinable(ctx, st, site, row, exists); err != nil {
		return QuarantineResult{}, err
	}
	return moveToQuarantine(ctx, st, site, row, exists)
}

// locate reads a row from whichever of the site's tables has it, and prefers a
// corrupt one: a site that became a network has workspace rows in both.
func locate(ctx context.Context, st *store.Store, site wordpress.Site, name string) (row store.Row, exists bool, err error) {
	row.Key = site.Options().Key(name)
	err = st.View(ctx, nil, func(tx *store.Tx) error {
		for _, table := range tablesOf(site) {
			value, found, err := tx.Get(table.Key(name))
			if err != nil {
				return err
			}
			if found && (!exists || corruption(row) == "") {
				row, exists = store.Row{Key: table.Key(name), Value: value}, true
			}
		}
		return nil
	})
	return row, exists, err
}

// checkQuarantinable fails with the reason that a row must not be quarantined.
func checkQuarantinable(ctx context.Context, st *store.Store, site wordpress.Site, row store.Row, exists bool) error {
	if !exists {
		needed := false
		err := walk(ctx, st, site, func(page []store.Row) error {
			lost, err := missing(ctx, st, site, page)
			needed = needed || slices.Contains(lost, row.Key)
			return err
		})
		if err == nil && !needed {
			err = fmt.Errorf("there is no row %s, and none is needed: check the name and --site", row.Key)
		}
		return err
	}
	switch {
	case corruption(row) == "":
		return fmt.Errorf("row %s is not corrupt, and is left as it is", row.Key)
	case fromLaterRelease(row):
		return fmt.Errorf("row %s was written by a later release: upgrade runctl", row.Key)
	}
	exact, err := st.CopiesExactly(ctx, row.Key)
	if err == nil && !exact {
		err = fmt.Errorf("row %s has characters that this connection's charset would lose: give --db with the table's own charset", row.Key)
	}
	return err
}

func moveToQuarantine(ctx context.Context, st *store.Store, site wordpress.Site, row store.Row, exists bool) (done QuarantineResult, err error) {
	// Only PHP's state row has a known mutex. Any other is deleted only if unchanged:
	// a corrupt row cannot say which mutex guards it, and PHP takes none for a lease.
	mutex := record.Lock.Key(site.Options(), record.Hash("quarantine"))
	own := !stateName.MatchString(row.Key.Name)
	if !own {
		mutex = agentsapi.MutexOf(site, row.Key)
	}
	err = st.Update(ctx, []store.Key{mutex}, []store.Key{row.Key}, func(tx *store.Tx) error {
		switch value, found, err := tx.Get(row.Key); {
		case err != nil:
			return err
		case found != exists || value != row.Value:
			return fmt.Errorf("row %s changed meanwhile, and is left as it is: run doctor again", row.Key)
		}
		kept, err := freeName(tx, row.Key)
		if err != nil {
			return err
		}
		done = QuarantineResult{Table: row.Key.Table.Name, Row: row.Key.Name, KeptAs: kept.Name, Bytes: len(row.Value), Missing: !exists}
		if err := tx.Put(kept, store.Text(row.Value)); err != nil {
			return err
		}
		if own {
			tx.DeleteMutex(mutex)
			return tx.DeleteIfUnchanged(row.Key)
		}
		return tx.Delete(row.Key)
	})
	return done, err
}

// freeName numbers the copies of a row that is quarantined more than once.
func freeName(tx *store.Tx, key store.Key) (store.Key, error) {
	first := record.QuarantineKey(key)
	for n, name := 2, first; ; n++ {
		if _, taken, err := tx.Get(name); !taken {
			return name, err
		}
		name = key.Table.Key(fmt.Sprint(first.Name, "_", n))
	}
}
