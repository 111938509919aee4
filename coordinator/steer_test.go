package coordinator

import (
	"testing"

	"github.com/klamm-broker/klamm/internal/incident"
)

func TestAnExpelledMemberHasLeftWhateverItsProtocol(t *testing.T) {
	for name, join := range map[string]func(*rig){
		"classic":  func(r *rig) { r.form(r.client("g")) },
		"consumer": func(r *rig) { r.beater("a", "orders").beat() },
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(t *testing.T, r *rig) {
				join(r)
				expelled, err := r.Expel(t.Context(), "g", func(Member) bool { return true })
				wantEqual(t, err, nil)
				wantEqual(t, expelled, 1)
				r.wantListed(name + " Empty")
				wantEqual(t, r.blamed, []incident.Kind{incident.Left})
			})
		})
	}
}
