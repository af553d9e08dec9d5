package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/runctl/runctl/internal/config"
	"github.com/runctl/runctl/internal/layout"
	"github.com/runctl/runctl/internal/store"
	"github.com/runctl/runctl/internal/wordpress"
)

// chooseLayout returns the layout that the database records, and its name. At
// the first start it records one.
func chooseLayout(ctx context.Context, st *store.Store, install *wordpress.Install, cfg config.Config, log zerolog.Logger, metrics prometheus.Registerer) (*layout.Layout, string, error) {
	name, err := layout.Marked(ctx, st, install.Home())
	if errors.Is(err, store.ErrCorrupt) {
		return nil, "", fmt.Errorf("read the layout marker: %w: if a newer release has served this database, run that release", err)
	}
	if err != nil {
		return nil, "", fmt.Errorf("read the layout marker: %w", err)
	}
	if cfg.AdoptPHPRuns && cmp.Or(name, cfg.Layout) != layout.AgentsAPIName {
		return nil, "", errors.New("--adopt-php-runs needs the agents-api layout: drop it, or give --layout agents-api at the first start")
	}
	if st.Charset() == store.SJIS && cmp.Or(name, cfg.Layout) == layout.AgentsAPIName {
		return nil, "", errors.New("the agents-api layout cannot use the charset sjis, in which PHP misreads a backslash: set DB_CHARSET to cp932 or utf8mb4")
	}
	if name == "" {
		if name, err = firstLayout(ctx, st, install, cfg.Layout, log); err != nil {
			return nil, "", err
		}
	}
	switch {
	case cfg.Layout == layout.RowsName && name != cfg.Layout:
		return nil, "", errors.New("--layout rows, but the database records agents-api: drop the flag, or move the state with runctl-server import")
	case cfg.Layout != "" && name != cfg.Layout:
		return nil, "", errors.New("--layout agents-api, but the database records rows: drop the flag")
	case name == layout.AgentsAPIName:
		stranded, err := install.StrandedWorkspaces(ctx)
		if err != nil {
			return nil, "", fmt.Errorf("look for workspaces: %w", err)
		}
		if len(stranded) > 0 {
			log.Warn().Int("workspaces", len(stranded)).Str("table", stranded[0].Table.Name).
				Msg("some workspaces' runs and messages are stored where only the other value of --multisite finds them: see runctl-server doctor")
		}
		return layout.AgentsAPI(st, layout.AgentsAPIOptions{AdoptPHPRuns: cfg.AdoptPHPRuns, Retention: cfg.Retention, Stranded: stranded, Metrics: metrics}), name, nil
	}
	return layout.Rows(st), name, nil
}

// firstLayout records a database's layout. Beside agents-api, the operator must choose.
func firstLayout(ctx context.Context, st *store.Store, install *wordpress.Install, asked string, log zerolog.Logger) (string, error) {
	beside, err := install.ShowsAgentsAPI(ctx)
	switch {
	case err != nil:
		return "", err
	case beside && asked == "":
		return "", errors.New("this database shows agents-api, so say --layout once: agents-api shares PHP's runs and queues, live; " +
			"rows is faster and has no size limit, but PHP and runctl do not see each other's runs")
	case beside && asked == layout.RowsName:
		log.Warn().Msg("on the rows layout, the runs and messages of agents-api's PHP are not seen")
	}
	return layout.Mark(ctx, st, install.Home(), "", cmp.Or(asked, layout.RowsName))
}
