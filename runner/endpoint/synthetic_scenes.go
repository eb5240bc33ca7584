package endpoint

import (
	"fmt"
	"time"
)

var popular = []string{
	"https://intranet.example.com", "https://intranet.example.com", "https://wiki.example.com", "https://news.example.org",
	"https://www.google.com", "https://login.microsoftonline.com", "https://github.com", "https://www.amazon.co.uk",
	"https://shop.example.net", "http://10.0.0.8",
}

// work is an ordinary day, with some late work, unknown sites and borrowed computers.
func (a *actor) work() {
	a.at(7, 9)
	a.login()
	a.start("explorer.exe", "outlook.exe", "")
	for range 15 + a.IntN(25) {
		a.at(8, 18)
		if a.IntN(100) == 0 {
			a.at(18, 23)
		}
		site := a.pick(popular...)
		if a.IntN(12) == 0 {
			site = a.site()
		}
		switch n := a.IntN(200); {
		case n < 95:
			a.click(site + "/" + a.word())
		case n < 100:
			a.click(site + "/?token=" + a.base64())
		case n < 125:
			opener := [][2]string{{".pdf", "acrord32.exe"}, {".docx", "winword.exe"}, {".xlsx", "excel.exe"}, {".zip", "7zfm.exe"}}[a.IntN(4)]
			a.start("chrome.exe", opener[1], a.fetch(site, a.word()+opener[0]))
		case n < 170 && a.developer:
			a.start(a.pick("code.exe", "windowsterminal.exe"), a.pick("powershell.exe", "cmd.exe", "git.exe", "python.exe"), a.word())
		case n < 197:
			a.start("explorer.exe", a.pick("chrome.exe", "chrome.exe", "teams.exe", "excel.exe", "winword.exe", "notepad.exe"), "")
		case n < 199:
			a.login()
		default:
			a.start("explorer.exe", a.word()+".exe", "")
		}
	}
	if a.IntN(50) == 0 {
		a.host = "meeting-room"
		a.login()
		a.host = a.events[0].Host
	}
}

// oddities are harmless, and look like attacks.
var oddities = []func(*actor){
	func(a *actor) { a.start("explorer.exe", a.fetch(a.site(), a.word()+"-setup.exe"), "") },
	func(a *actor) { a.start("ccmexec.exe", "powershell.exe", "-NoProfile -EncodedCommand "+a.base64()) },
	func(a *actor) { a.start("excel.exe", "cmd.exe", `/c copy report.csv \\files\reports`) },
	func(a *actor) { a.click(fmt.Sprintf("http://198.51.100.%d/status", 1+a.IntN(250))) },
	func(a *actor) {
		a.click("https://" + a.pick("apple-orchard", "amazonia-travel", "economic-outlook") + ".example/")
	},
	func(a *actor) { a.at(0, 5); a.login(); a.start("explorer.exe", "chrome.exe", "") },
}

func (a *actor) lookalike() string {
	name := a.pick("micros0ft", "rnicrosoft", "paypa1", "docusing", "dropbx", "g00gle", "sharepoint", "linkedln", "0kta", "msft")
	return "https://" + a.pick(name, name+"-login", "secure-"+name, name+"."+a.word()) + ".example"
}

// attacks lists the kinds of attack. The rules were written for those marked as covered, and not for the rest.
var attacks = []struct {
	name    string
	covered bool
	play    func(*actor)
}{
	{"look-alike sign-in page", true, func(a *actor) { a.click(a.lookalike() + "/signin?id=" + a.word()) }},
	{"program posing as a document", true, func(a *actor) {
		name := a.word() + a.pick(".pdf", ".docx", ".jpg") + a.pick(".exe", ".scr", ".js")
		a.start("explorer.exe", a.fetch(a.pick(a.lookalike(), a.site()), name), "")
	}},
	{"script from a bare address", true, func(a *actor) {
		a.start("explorer.exe", "wscript.exe", a.fetch(fmt.Sprintf("http://203.0.113.%d", 1+a.IntN(250)), a.word()+a.pick(".js", ".vbs")))
	}},
	{"macro in a document", true, func(a *actor) {
		a.start("outlook.exe", "winword.exe", a.fetch(a.site(), a.word()+a.pick(".docm", ".doc")))
		a.start("winword.exe", a.pick("powershell.exe", "cmd.exe", "mshta.exe", "regsvr32.exe"), a.site()+"/"+a.word())
	}},
	{"encoded command", true, func(a *actor) {
		a.start(a.pick("outlook.exe", "wmiprvse.exe", "explorer.exe"), "powershell.exe", "-w hidden "+a.pick("-e ", "-enc ", "/EC ")+a.base64())
	}},
	{"stolen password, used at night", false, func(a *actor) {
		a.click(a.site() + "/" + a.word())
		a.at(0, 5)
		a.now, a.host = a.now.Add(24*time.Hour), "remote-"+a.word()
		a.login()
	}},
	{"library in a disk image", false, func(a *actor) {
		a.fetch(a.site(), a.word()+a.pick(".iso", ".img", ".vhd"))
		a.start("explorer.exe", "rundll32.exe", `E:\`+a.word()+".dll,Start")
	}},
	{"pasted command", false, func(a *actor) {
		a.click(a.site() + "/verify")
		a.start("explorer.exe", a.pick("mshta.exe", "powershell.exe"), a.site()+"/"+a.word()+" # "+a.word())
	}},
}
