// Why there is no picture, or what went wrong beside one, and what to do.

/** @import {Choice, Sums} from "./api.js" */
/** @import {Child} from "./dom.js" */
/** @import {View} from "./view.js" */
import { Refusal, useToken } from "./api.js";
import { button, byId, element, redraw, showOnly } from "./dom.js";
import { count, instant } from "./format.js";
import { showEverything, showLastHeap } from "./moves.js";
import { ONLY_SINGLE_PROFILES } from "./summary.js";
import { change } from "./view.js";

const PATIENCE_SECONDS = 5;

/**
 * @param {string} title
 * @param {Child[]} content
 */
function notice(title, ...content) {
  showOnly("notice");
  redraw(byId("notice"), element("h2", {}, title), ...content);
}

/**
 * A notice that the page repeats while it keeps looking. It is left alone, so that its command can be selected.
 * @param {string} title
 * @param {Node[]} content
 */
function advise(title, ...content) {
  const text = title + content.map((node) => node.textContent).join("");
  if (byId("notice").hidden || byId("notice").textContent !== text) notice(title, ...content);
}

/** @param {Child[]} content */
const paragraph = (...content) => element("p", {}, ...content);
/** @param {string} text */
const command = (text) => element("pre", {}, text);

/** @param {boolean} isInCluster */
export function showNothingYet(isInCluster) {
  const annotate = command("kubectl annotate deployment NAME podprof.dev/enabled=true");
  const inCluster = [
    paragraph("Turn profiling on for a workload. Its pods restart once, and the first profile comes within a minute."),
    annotate,
    paragraph("If none comes, this finds the cause:"),
    command("podprof doctor -n NAMESPACE NAME"),
  ];
  const outside = [
    paragraph("Run a program on this machine under podprof. The first profile comes within a minute."),
    command(`podprof run --backend collector --endpoint ${location.origin} --service NAME -- PROGRAM`),
    paragraph("In a cluster that has podprof's chart, one annotation does it:"),
    annotate.cloneNode(true),
  ];
  advise(
    "No profiles yet",
    ...(isInCluster ? inCluster : outside),
    element("p", { class: "quiet" }, "This page keeps looking."),
  );
}

/**
 * @param {{namespace?: string, service?: string}} view
 * @param {boolean} isKnown whether an agent of the service has called
 */
export function showNoneOfService(view, isKnown) {
  advise(
    isKnown
      ? `Waiting for the first profile of ${view.service}`
      : `There is no such ${view.service === undefined ? "namespace" : "service"} here`,
    paragraph(
      isKnown
        ? "Its agent has connected. If no profile comes within two minutes, this finds the cause:"
        : "Its profiles may have expired, or you may lack the role podprof-viewer in its namespace. Choose another above, or run:",
    ),
    command(view.namespace ? `podprof doctor -n ${view.namespace}` : "podprof doctor"),
  );
}

/**
 * @param {View} view
 * @param {boolean} isBaseline
 * @param {Sums} sums of the side that is empty
 * @param {number | undefined} latest when the service's last profile of this type was taken
 */
export function showNoMatch(view, isBaseline, sums, latest) {
  notice(
    isBaseline ? "No profile matches the baseline" : "No profile matches",
    paragraph(
      latest
        ? `The last ${view.type} profile of ${view.service} is from ${instant(latest)}. Widen the choices above.`
        : `${view.service} has no ${view.type} profiles. Choose another type above.`,
    ),
    sums.ruledOut > 0 && paragraph(`Up to ${instant(sums.until)} only sums are left. ${ONLY_SINGLE_PROFILES}`),
    latest !== undefined && button("Show all of the last 30 days", () => change(showEverything(view)), { id: "widen" }),
  );
}

/** @param {Child[]} content nothing takes the banner away */
export function showTrouble(...content) {
  byId("trouble").hidden = content.length === 0;
  redraw(byId("trouble"), ...content);
}

/**
 * Says so if the work takes long.
 * @template T
 * @param {Promise<T>} work
 * @param {() => boolean} [isStale]
 */
export async function patiently(work, isStale = () => false) {
  const complain = () => isStale() || showTrouble("The collector has not answered yet. This page is still waiting.");
  const timer = setTimeout(complain, 1000 * PATIENCE_SECONDS);
  const result = await work.finally(() => clearTimeout(timer));
  if (!isStale()) showTrouble();
  return result;
}

/** @type {(error: unknown) => string} */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/**
 * A picture stays when it is only the collector that fails.
 * @param {unknown} error
 * @param {() => void} retry
 */
export function showFailure(error, retry) {
  const again = button("Try again", retry, { id: "retry" });
  const hasPicture = !byId("picture").hidden || !byId("fleet").hidden;
  if (error instanceof Refusal && error.status !== 401 && hasPicture) {
    showTrouble(`The page still shows what it had. ${error.message}`, again);
    return;
  }
  showTrouble();
  byId("timeline").hidden = true;
  if (error instanceof Refusal && error.status === 401) showSignIn(error.message, retry);
  else notice("The profiles cannot be shown", paragraph(messageOf(error)), again);
}

/**
 * @param {string} reason
 * @param {() => void} retry
 */
function showSignIn(reason, retry) {
  const box = element("input", {
    id: "token",
    type: "password",
    "aria-label": "Token",
    autocomplete: "off",
    required: true,
    pattern: "[ -~]+", // what a header can carry
  });
  /** @param {SubmitEvent} event */
  const submit = (event) => {
    event.preventDefault();
    useToken(box.value.trim());
    retry();
  };
  notice(
    "Sign in",
    paragraph(reason),
    paragraph("The easy way in is this command, which opens the page with your cluster credentials:"),
    command("podprof ui"),
    paragraph("Or paste a token of an account that has the role podprof-viewer. Only this tab keeps it."),
    element("form", { submit }, box, element("button", { class: "primary" }, "Sign in")),
  );
}

/**
 * @param {View} view
 * @param {Choice[]} kills by pod
 */
export function drawOomKills(view, kills) {
  const banner = byId("oom-kills");
  banner.hidden = kills.length === 0 || view.ended !== undefined;
  if (banner.hidden) return;
  const latest = kills.reduce((one, other) => (other.last > one.last ? other : one));
  const total = kills.reduce((sum, { profiles }) => sum + profiles, 0);
  redraw(
    banner,
    `Killed for lack of memory ${count(total, "time")}, last ${latest.name && `in ${latest.name} `}at ${instant(latest.last)}.`,
    button("Show the last heap", () => change(showLastHeap(view, latest.name)), { id: "last-heap" }),
  );
}
