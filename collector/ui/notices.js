// Words around the picture: what stands behind it, or why there is none and what to do.

/** @import {Choice, Tree} from "./api.js" */
/** @import {Child} from "./dom.js" */
/** @import {Picture} from "./picture.js" */
/** @import {View} from "./view.js" */
import { Refusal, useToken } from "./api.js";
import { button, byId, element, redraw } from "./dom.js";
import { amount, count, direction, duration, growth, instant, percent, signedAmount } from "./format.js";
import { TYPES } from "./picture.js";
import { LABELS, SELECTION_KEYS, change, selected, without } from "./view.js";

const FEW_PROFILES = 10;
const MOST_COMMENTS = 20;
const NOTE_ON_NAMES = "podprof names: ";
const MOST_CAUTIONS_ON_NAMES = 3;

/**
 * @param {string} title
 * @param {Child[]} content
 */
function notice(title, ...content) {
  byId("picture").hidden = true;
  byId("notice").hidden = false;
  redraw(byId("notice"), element("h2", {}, title), ...content);
}

/** @param {Child[]} content */
const paragraph = (...content) => element("p", {}, ...content);
/** @param {string} text */
const command = (text) => element("pre", {}, text);

export function showNothingYet() {
  notice(
    "No profiles yet",
    paragraph("Turn profiling on for a workload. Its pods restart once, and the first profile comes within a minute."),
    command("kubectl annotate deployment NAME podprof.dev/enabled=true"),
    paragraph("If none comes, this finds the cause:"),
    command("podprof doctor -n NAMESPACE NAME"),
    element("p", { class: "quiet" }, "This page keeps looking."),
  );
}

/**
 * @param {View} view
 * @param {boolean} isKnown whether an agent of the service has called
 */
export function showNoneOfService(view, isKnown) {
  notice(
    isKnown ? `Waiting for the first profile of ${view.service}` : "There is no such service here",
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
 * @param {number | undefined} latest when the service's last profile of this type was taken
 */
export function showNoMatch(view, isBaseline, latest) {
  const everything = { ...without([...SELECTION_KEYS, "compare"]), ...without(SELECTION_KEYS, "base."), range: "30d" };
  notice(
    isBaseline ? "No profile matches the baseline" : "No profile matches",
    paragraph(
      latest
        ? `The last ${view.type} profile of ${view.service} is from ${instant(latest)}. Widen the choices above.`
        : `${view.service} has no ${view.type} profiles. Choose another type above.`,
    ),
    latest !== undefined && button("Show all of the last 30 days", () => change(everything), { id: "widen" }),
  );
}

/**
 * @param {unknown} error
 * @param {() => void} retry
 */
export function showFailure(error, retry) {
  const message = paragraph(error instanceof Error ? error.message : String(error));
  if (!(error instanceof Refusal && error.status === 401)) {
    notice("The profiles cannot be shown", message, button("Try again", retry));
    return;
  }
  const box = element("input", {
    id: "token",
    type: "password",
    "aria-label": "Token",
    autocomplete: "off",
    required: true,
  });
  /** @param {SubmitEvent} event */
  const submit = (event) => {
    event.preventDefault();
    useToken(box.value.trim());
    retry();
  };
  notice(
    "Sign in",
    message,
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
  const others = [...LABELS, "age", "heaviest", "compare", "scale", "focus", "zoom", "history"];
  const itsLastHeap = {
    ...without(others),
    ...without(SELECTION_KEYS, "base."),
    type: "heap",
    ended: "oom-kill",
    pod: latest.name,
  };
  redraw(
    banner,
    `Killed for lack of memory ${count(total, "time")}, last ${latest.name && `in ${latest.name} `}at ${instant(latest.last)}.`,
    button("Show the last heap", () => change(itsLastHeap), { id: "last-heap" }),
  );
}

/**
 * @param {Tree} tree
 * @param {boolean} isRate
 */
function basis({ profiles, matched, seconds }, isRate) {
  const taken = profiles < matched ? `${profiles} of ${count(matched, "profile")}` : count(profiles, "profile");
  return isRate ? `${taken}, ${duration(seconds)} profiled` : taken;
}

/** @param {string[]} comments */
export const notesOnNames = (comments) =>
  comments.filter((each) => each.startsWith(NOTE_ON_NAMES)).slice(0, MOST_CAUTIONS_ON_NAMES);

/** @param {Picture} picture */
function cautions({ view, trees, measure, isComparing }) {
  const fewest = Math.min(...trees.map((tree) => tree.profiles));
  const skipped = trees.reduce((total, tree) => total + tree.skipped, 0);
  const untimed = trees.reduce((total, tree) => total + tree.untimed, 0);
  return [
    fewest < FEW_PROFILES &&
      `Only ${count(fewest, "profile")}${isComparing ? " on one side" : ""}: small ${isComparing ? "changes" : "frames"} may be chance.`,
    skipped > 0 && `Left out: ${count(skipped, "profile")} that could not be read or had other units.`,
    ...new Set(trees.flatMap((tree) => notesOnNames(tree.comments))),
    untimed > 0 && `Left out: ${count(untimed, "profile")} with no duration.`,
    !measure.isRate &&
      !TYPES[view.type ?? ""].isSnapshot &&
      `${isComparing ? "One side's" : "These"} profiles have no duration, so amounts are for each profile, not each second.`,
  ].map((text) => text && element("span", { class: "caution" }, text));
}

/** @param {Picture} picture */
export function drawSummary(picture) {
  const { view, trees, whole, shown, beyondHeap, measure, isComparing } = picture;
  /** @type {(title: string, value: string, note: string, tone?: string) => HTMLElement} */
  const figure = (title, value, note, tone = "") =>
    element(
      "div",
      { class: "figure" },
      element("span", {}, title),
      element("strong", { class: tone }, value),
      element("small", {}, note),
    );
  /** @type {(index: number, title: string) => HTMLElement} */
  const side = (index, title) => {
    const version = selected(view, index ? "base." : "", "version");
    const made = figure(
      version ? `${title} · ${version}` : title,
      amount(whole[index], measure),
      basis(trees[index], measure.isRate),
    );
    made.id = index ? "base-figure" : "main-figure";
    made.title = `Taken from ${instant(trees[index].first, true)} to ${instant(trees[index].last, true)}`;
    return made;
  };
  const difference = whole[0] - whole[1];
  const byShare = view.scale === "share";
  const comments = [...new Set(trees.flatMap((tree) => tree.comments))];
  const notes = comments.slice(0, MOST_COMMENTS).map((comment) => element("li", {}, comment));
  redraw(
    byId("summary"),
    isComparing && side(1, byShare ? "Baseline, scaled to match" : "Baseline"),
    side(0, isComparing ? "Now" : TYPES[view.type ?? ""].title),
    isComparing &&
      !byShare &&
      figure("Change", signedAmount(difference, measure), growth(...whole), direction(difference)),
    beyondHeap[0] > 0 && figure("Beyond the heap", amount(beyondHeap[0], measure), "what else the container uses"),
    shown[0] !== whole[0] &&
      figure("After filters", amount(shown[0], measure), `${percent(shown[0], whole[0])} of the whole`),
    ...cautions(picture),
    comments.length > 0 &&
      element(
        "details",
        {},
        element("summary", {}, `${count(comments.length, "note")} from the profiler`),
        element("ul", {}, ...notes),
      ),
  );
}
