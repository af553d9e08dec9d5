package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/rs/zerolog"

	"github.com/runctl/runctl/internal/config"
	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/layout/agentsapi"
	"github.com/runctl/runctl/internal/layout/migrate"
	"github.com/runctl/runctl/internal/layout/rows"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/wordpress"
)

// chooseLayout returns the layout that the database records, and the marker. At the
// first start it records one, and at the first start of a new format it raises the
// marker, so that no replica of the old format starts again.
func chooseLayout(ctx context.Context, st *store.Store, install *wordpress.Install, target config.Target, cfg config.Config, log zerolog.Logger) (layout.Layout, layout.Marker, error) {
	marker, err := layout.ReadMarker(ctx, st, install.Home())
	if errors.Is(err, store.ErrCorrupt) {
		return nil, marker, fmt.Errorf("read the layout marker: %w: if a newer release has served this database, run that release", err)
	}
	if err != nil {
		return nil, marker, fmt.Errorf("read the layout marker: %w", err)
	}
	name := cmp.Or(marker.Layout, cfg.Layout, layout.RowsName)
	if err := checkLayout(name, cfg, st.Charset()); err != nil {
		return nil, marker, err
	}
	if marker.Layout == "" {
		if err := checkFirstLayout(ctx, install, cfg.Layout, log); err != nil {
			return nil, marker, err
		}
	}
	if marker.UpgradedFrom == 1 && target.WasUTF8MB4 && st.Charset() != store.UTF8MB4 {
		if err := migrate.EscapeUTF8MB4(ctx, target.Store, install, st.Charset()); err != nil {
			return nil, marker, err
		}
	}
	if marker.Layout == "" || marker.UpgradedFrom != 0 {
		marker, err = layout.UpdateMarker(ctx, st, install.Home(), func(marker *layout.Marker) error {
			if marker.Layout == "" { // or another replica has been first
				marker.Layout = name
				marker.Indexed = name == layout.RowsName
			}
			return checkLayout(marker.Layout, cfg, st.Charset())
		})
		if err != nil {
			return nil, marker, err
		}
	}
	if marker.Layout == layout.RowsName {
		return rows.New(st, install.Home()), marker, nil
	}
	stranded, err := install.StrandedWorkspaces(ctx)
	if len(stranded) > 0 {
		log.Warn().Int("workspaces", len(stranded)).Str("table", stranded[0].Table.Name).
			Msg("some workspaces' runs and messages are stored where only the other value of --multisite finds them: see runctl-server doctor")
	}
	return agentsapi.New(st, agentsapi.Options{AdoptPHPRuns: cfg.AdoptPHPRuns, Retention: cfg.Retention, Stranded: stranded, Metrics: target.Store.Metrics}), marker, err
}

// checkLayout refuses settings that do not go with the layout of that name.
func checkLayout(name string, cfg config.Config, charset store.Charset) error {
	switch {
	case cfg.AdoptPHPRuns && name != layout.AgentsAPIName:
		return errors.New("--adopt-php-runs needs the agents-api layout: drop it, or give --layout agents-api at the first start")
	case cfg.Wake.URL != "" && name != layout.RowsName:
		return errors.New("--wake-url needs the rows layout: move the state there with runctl-server import, or drop the flag")
	case cfg.Layout == layout.RowsName && name != cfg.Layout:
		return errors.New("--layout rows, but the database records agents-api: drop the flag, or move the state with runctl-server import")
	case cfg.Layout != "" && name != cfg.Layout:
		return errors.New("--layout agents-api, but the database records rows: drop the flag")
	case charset == store.SJIS && name == layout.AgentsAPIName:
		return errors.New("the agents-api layout cannot use the charset sjis, in which PHP misreads a backslash: set DB_CHARSET to cp932 or utf8mb4")
	}
	return nil
}

// checkFirstLayout makes the operator choose, if the database shows agents-api.
func checkFirstLayout(ctx context.Context, install *wordpress.Install, asked string, log zerolog.Logger) error {
	beside, err := install.ShowsAgentsAPI(ctx)
	switch {
	case beside && asked == "":
		return errors.New("this database shows agents-api, so say --layout once: agents-api shares PHP's runs and queues, live; " +
			"rows is faster and has no size limit, but PHP and runctl do not see each other's runs")
	case beside && asked == layout.RowsName:
		log.Warn().Msg("on the rows layout, the runs and messages of agents-api's PHP are not seen")
	}
	return err
}
