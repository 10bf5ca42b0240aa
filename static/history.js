// For a page that answers a form. Back and reload then fetch its address, where a browser would
// show an error page or ask to send the form again. Every page works without it.
history.replaceState(null, "", location.href);
