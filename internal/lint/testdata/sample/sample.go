package sample

import "cmp"

func sample(n int, value any, act func() error) (err error) {
	if err := act(); err != nil {
		return err
	}
	if err = act(); err != nil { // refused
		return err
	}
	switch n++; n { // refused
	}
	switch act(); value.(type) { // refused
	}
	for n = cmp.Or(n, 1); n < 3; n++ {
	}
	return cmp.Or(act(), act()) // refused
}
