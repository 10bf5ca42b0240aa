// Notes that text was pasted or dropped into the feedback box. The survey works without this.
const feedback = document.getElementById("feedback-input");
for (const event of ["paste", "drop"]) {
  feedback.addEventListener(event, () => (document.getElementById("pasted").value = "1"));
}
