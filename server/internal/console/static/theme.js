// A classic script, so that the chosen theme applies before the first paint.
document.documentElement.dataset.theme = localStorage.getItem("klamm.theme") ?? "system";
