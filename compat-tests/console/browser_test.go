package console

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	cdplog "github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/klamm-broker/klamm/internal/must"
)

const patience = time.Minute

// The last two lines keep a small /dev/shm or a busy machine from ending or slowing a page.
const chromiumFlags = `headless no-sandbox disable-gpu disable-quic no-first-run
	disable-background-networking disable-component-update disable-sync
	disable-dev-shm-usage disable-hang-monitor disable-ipc-flooding-protection
	disable-background-timer-throttling disable-backgrounding-occluded-windows disable-renderer-backgrounding`

// tab is a browser on one console. Its test fails after a script error, a
// dialog, a violation of the content policy, or a request to another origin.
type tab struct {
	tb     testing.TB
	ctx    context.Context
	origin string

	mu       sync.Mutex
	offences []string
}

func openTab(tb testing.TB, origin string) *tab {
	tb.Helper()
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		tb.Fatalf("install Debian's chromium: %v", err)
	}
	options := []chromedp.ExecAllocatorOption{chromedp.ExecPath(chromium), chromedp.StartTimeout(patience)} // and a new, empty profile
	for flag := range strings.FieldsSeq(chromiumFlags) {
		options = append(options, chromedp.Flag(flag, true))
	}
	b := &tab{tb: tb, origin: origin}
	allocator, stop := chromedp.NewExecAllocator(context.WithoutCancel(tb.Context()), options...)
	ctx, closeTab := chromedp.NewContext(allocator, chromedp.WithListener(b.watch))
	b.ctx = ctx
	tb.Cleanup(func() {
		closeTab()
		stop()
		for _, offence := range b.takeOffences() {
			tb.Error(offence)
		}
	})
	must.OK(tb, chromedp.Do(ctx, chromedp.EmulateViewport(1360, 860)))
	_, err = chromedp.Call(ctx, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	must.OK(tb, err)
	return b
}

func (b *tab) watch(event any) {
	var offence string
	switch e := event.(type) {
	case *runtime.EventExceptionThrown:
		offence = fmt.Sprintf("script error: %s %+v", e.ExceptionDetails.Text, e.ExceptionDetails.Exception)
	case *page.EventJavascriptDialogOpening:
		offence = "dialog: " + e.Message
	case *cdplog.EventEntryAdded:
		// The browser logs the API's refusals too, which pages show. It asks for
		// the icon again at each address, which may be after the broker has gone.
		refusal := e.Entry.Source == "network" && (strings.HasPrefix(e.Entry.URL, b.origin+"/api/") ||
			e.Entry.URL == b.origin+"/static/logo.svg" && strings.Contains(e.Entry.Text, "net::ERR_"))
		if e.Entry.Level == "error" && !refusal {
			offence = fmt.Sprintf("%s error: %s %s", e.Entry.Source, e.Entry.Text, e.Entry.URL)
		}
	case *network.EventRequestWillBeSent:
		if !strings.HasPrefix(e.Request.URL, b.origin+"/") && !strings.HasPrefix(e.Request.URL, "data:") { // Chromium draws its date picker from data.
			offence = "request to another origin: " + e.Request.URL
		}
	}
	if offence != "" {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.offences = append(b.offences, offence)
	}
}

func (b *tab) takeOffences() (offences []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	offences, b.offences = b.offences, nil
	return offences
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.tb.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	must.OK(b.tb, chromedp.Do(ctx, steps...))
}

// call runs a JavaScript function in the page, and waits for its result.
func call[T any](b *tab, function string, args ...any) (result T, err error) {
	list, err := json.Marshal(append([]any{}, args...))
	if err != nil {
		return result, err
	}
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	return chromedp.Run(ctx, chromedp.Evaluate[T](fmt.Sprintf("(%s)(...%s)", function, list), chromedp.EvalAwaitPromise))
}

// eventually reports whether a condition comes true.
func eventually(condition func() bool) bool {
	ticker := time.NewTicker(25 * time.Millisecond)
	defer ticker.Stop()
	for deadline := time.Now().Add(patience); !condition(); <-ticker.C {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// until calls a function until it returns true. An error is no end, since the page may be loading.
func (b *tab) until(what, function string, args ...any) {
	b.tb.Helper()
	var err error
	if !eventually(func() (ok bool) {
		ok, err = call[bool](b, function, args...)
		return ok
	}) {
		shown, _ := call[string](b, `() => location.hash + "\n" + document.body.innerText`)
		b.tb.Fatalf("waiting for %s %q: %v; the page has:\n%.4000s", what, args, err, shown)
	}
}

// load opens an address as a link from outside does.
func (b *tab) load(address string) {
	b.tb.Helper()
	b.do(chromedp.Navigate("about:blank"), chromedp.Navigate(b.origin+"/#/"+address))
}

// visit changes the address of the page that is loaded, and waits until the old content has gone.
func (b *tab) visit(address string) {
	b.tb.Helper()
	_, err := call[bool](b, `(hash) => location.hash === hash || new Promise((done) => {
		addEventListener("hashchange", () => done(true), { once: true });
		location.hash = hash;
	})`, "#/"+address)
	must.OK(b.tb, err)
}

func (b *tab) back() {
	b.tb.Helper()
	_, err := call[bool](b, `() => (history.back(), true)`)
	must.OK(b.tb, err)
}

// visible finds the elements that a user can see and reach.
const visible = `((selector) => [...(document.querySelector("dialog[open]") ?? document).querySelectorAll(selector)].filter((e) => e.checkVisibility()))`

// see waits for one element that has all the texts.
func (b *tab) see(selector string, texts ...string) {
	b.tb.Helper()
	b.until("an element", `(selector, texts) => `+visible+`(selector).some((e) => texts.every((text) => e.innerText.includes(text)))`, selector, append([]string{}, texts...))
}

// seeColumn waits until a column of the first table has exactly these texts. The first column is 1.
func (b *tab) seeColumn(column int, texts ...string) {
	b.tb.Helper()
	b.until("a column", `(column, texts) => JSON.stringify([...`+visible+`("tbody")[0]?.rows ?? []].map((row) => row.cells[column - 1].innerText)) === JSON.stringify(texts)`,
		column, append([]string{}, texts...))
}

// gone waits until nothing matches.
func (b *tab) gone(selector string) {
	b.tb.Helper()
	b.until("the end of", `(selector) => !document.querySelector(selector)`, selector)
}

// lacks checks that the page has none of the texts now.
func (b *tab) lacks(texts ...string) {
	b.tb.Helper()
	all, err := call[string](b, `() => document.body.textContent`)
	must.OK(b.tb, err)
	if i := slices.IndexFunc(texts, func(text string) bool { return strings.Contains(all, text) }); i >= 0 {
		b.tb.Errorf("the page shows %q: %s", texts[i], all)
	}
}

// click presses the link or button whose text is name, or whose label starts so.
// After a link it waits until the old content has gone, so that no later step mistakes that for the new.
func (b *tab) click(name string) {
	b.tb.Helper()
	b.until("a link or button", `(name) => {
		const target = `+visible+`("a, button:enabled").find((e) => e.innerText === name || e.ariaLabel?.startsWith(name));
		const leaves = target?.hash && target.hash !== location.hash;
		const done = leaves ? new Promise((left) => addEventListener("hashchange", () => left(true), { once: true })) : Boolean(target);
		target?.focus();
		target?.click();
		return done;
	}`, name)
}

// seeAddress also waits for a step back in the history, which would undo a later click.
func (b *tab) seeAddress(address string) {
	b.tb.Helper()
	b.until("an address", `(hash) => location.hash === hash`, "#/"+address)
}

// diagnosed has the doctor's page check again until it has all the texts, since a busy broker may miss one check.
func (b *tab) diagnosed(selector string, texts ...string) {
	b.tb.Helper()
	b.until("a diagnosis", `(selector, texts) => {
		if (`+visible+`(selector).some((e) => texts.every((text) => e.innerText.includes(text)))) return true;
		if (document.querySelector(".heading [role=status]").textContent.startsWith("Checked")) document.querySelector(".heading button").click();
		return false;
	}`, selector, texts)
}

// fill sets fields, given as names and values.
func (b *tab) fill(pairs ...string) {
	b.tb.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		b.until("a field", `(name, value) => {
			const field = `+visible+`("[name]").find((e) => e.name === name);
			if (!field) return false;
			field.focus();
			field.value = value;
			for (const type of ["input", "change"]) field.dispatchEvent(new Event(type, { bubbles: true }));
			return true;
		}`, pair[0], pair[1])
	}
}

// pressEnter sends the key and its character as one event, as a keyboard does. chromedp
// sends two, and the second would go to whatever the first has opened.
func (b *tab) pressEnter() {
	b.tb.Helper()
	_, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyDown", Key: "Enter", Text: "\r", WindowsVirtualKeyCode: 13})
	must.OK(b.tb, err)
}

// submit presses a dialog's button, and waits until the dialog has closed.
func (b *tab) submit(name string) {
	b.tb.Helper()
	b.click(name)
	b.gone("dialog")
}
