// An answer's score, which opens to say what it means.
import { element } from "../lib/dom.js";
import { icon } from "../lib/icons.js";
import { server } from "../state/server.js";

export function score(answer) {
  const bar = element("span.bar");
  bar.style.setProperty("--share", answer.score);
  const explanation = element("p.hint");
  const summary = element("summary", bar, `Score ${answer.score.toFixed(2)}`, icon("info"));
  const details = element("details.score", summary, explanation);
  details.addEventListener("toggle", () => {
    // After a reload the turns are drawn before the server has said whether it is calibrated.
    explanation.textContent = meaning(answer, server.model?.is_calibrated);
    if (details.open) details.scrollIntoView({ block: "nearest" });
  });
  return details;
}

function meaning({ score, answered, decision }, isCalibrated) {
  const low = answered ? "" : " This one is only a best guess.";
  if (!isCalibrated) {
    return `The model's own probability, from 0 to 1. It is not calibrated, so it may be far too sure.${low}`;
  }
  const share = `about ${Math.round(100 * score)}%`;
  const claim = decision ? `the decision was right ${share} of the time` : `answers were on average ${share} right`;
  return (
    `The expected quality, from 0 to 1. At this score, on questions held out from training, ${claim}. ` +
    `On documents unlike those, trust it less and read the evidence.${low}`
  );
}
