package wpconfig

// A binding is the value of a constant or variable, and where it was set.
type binding struct {
	value value
	at    position
}

// A table holds constants or variables.
type table struct {
	bindings map[string]*binding
	// hidden is set once code that we could not follow may have added any name.
	hidden *unknown
}

// get returns nil only for a name that is certainly not set.
func (t *table) get(name string) *binding {
	if b, ok := t.bindings[name]; ok {
		return b
	}
	if t.hidden != nil {
		return &binding{value: t.hidden, at: t.hidden.at}
	}
	return nil
}

func (t *table) set(name string, b *binding) {
	if t.bindings == nil {
		t.bindings = map[string]*binding{}
	}
	t.bindings[name] = b
}

// forget makes every name unknown.
func (t *table) forget(u *unknown) { *t = table{hidden: u} }

// state is what the files have set so far.
type state struct {
	constants table
	globals   table
}

func (s *state) constant(name string) *binding { return s.constants.get(name) }

// define keeps the first definition of a constant, as PHP does.
func (s *state) define(name string, b *binding) {
	if _, ok := s.constants.bindings[name]; ok {
		return
	}
	if s.constants.hidden != nil {
		b = &binding{value: s.constants.hidden, at: b.at}
	}
	s.constants.set(name, b)
}

var builtinConstants = map[string]value{
	"DIRECTORY_SEPARATOR":                       "/",
	"PHP_EOL":                                   "\n",
	"MYSQLI_CLIENT_SSL":                         int64(clientSSL),
	"MYSQLI_CLIENT_SSL_VERIFY_SERVER_CERT":      int64(clientVerifyServerCert),
	"MYSQLI_CLIENT_SSL_DONT_VERIFY_SERVER_CERT": int64(clientDontVerify),
	"MYSQLI_CLIENT_FOUND_ROWS":                  int64(2),
	"MYSQLI_CLIENT_COMPRESS":                    int64(32),
	"MYSQLI_CLIENT_IGNORE_SPACE":                int64(256),
	"MYSQLI_CLIENT_INTERACTIVE":                 int64(1024),
}
