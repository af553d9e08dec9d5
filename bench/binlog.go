package main

import (
	"database/sql"
	"fmt"
)

// binlog counts what one reply on WordPress writes, on a MariaDB of its own that logs rows.
func (l *lab) binlog(r *report) error {
	logged := &lab{options: l.options, dir: l.dir, binary: l.binary}
	defer logged.close()
	if err := logged.startMariaDB("--log-bin=binlog", "--binlog-format=ROW", "--server-id=1"); err != nil {
		return err
	}
	wp, err := logged.startWordPress("binlog")
	if err != nil {
		return err
	}
	if err := wp.warmUp(); err != nil {
		return err
	}
	db, err := logged.connect("binlog")
	if err != nil {
		return err
	}
	defer db.Close()
	v, err := wp.arrive()
	if err != nil {
		return err
	}
	defer v.leave()

	before, err := measureStorage(db)
	if err != nil {
		return err
	}
	tokens := l.sized(500)
	if _, err := v.ask(wp.model.expect(tokens, modelPace)); err != nil {
		return err
	}
	after, err := measureStorage(db)
	if err != nil {
		return err
	}
	reply := fmt.Sprintf("a session's first reply, of %d tokens: ", tokens)
	r.within(reply+"binary log, in KB", float64(after.logged-before.logged)/1e3, 1000)
	r.within(reply+"rows once it has ended", float64(after.rows-before.rows), 16)
	return nil
}

type storage struct{ logged, rows int }

func measureStorage(db *sql.DB) (s storage, _ error) {
	var unused string
	if err := db.QueryRow("SHOW MASTER STATUS").Scan(&unused, &s.logged, &unused, &unused); err != nil {
		return s, err
	}
	err := db.QueryRow("SELECT COUNT(*) FROM wp_options").Scan(&s.rows)
	return s, err
}
