// Asks the collector. docs/collector.md describes the replies.

/** @import {View} from "./view.js" */
import { encode } from "./view.js";

/** @typedef {{now: number, isEphemeral: boolean, isInCluster: boolean}} Status */
/** @typedef {{namespace: string, service: string, types: Record<string, number>}} Service */
/** @typedef {{name: string, profiles: number, first: number, last: number}} Choice */
/** @typedef {{until: number, profiles: number, ruledOut: number, isWidened: boolean}} Sums */
/**
 * @typedef {object} Choices
 * @property {Choice[]} versions
 * @property {Choice[]} zones
 * @property {Choice[]} pods
 * @property {Choice[]} oomKills by pod
 * @property {boolean} hasAges
 * @property {boolean} hasLastHeaps
 */
/**
 * @typedef {object} Tree
 * @property {number} matched
 * @property {number} profiles
 * @property {number} skipped
 * @property {number} untimed how many were left out for having no duration
 * @property {number} seconds
 * @property {number} first
 * @property {number} last
 * @property {string} unit
 * @property {number} folded
 * @property {number[]} foldedSelves two numbers for each: a function, and its own amount within the folded stacks
 * @property {Sums} sums
 * @property {string[]} comments
 * @property {[key: string, value: string][]} labels those of the samples, whether or not they were chosen
 * @property {[name: string, file: string][]} functions
 * @property {[index: number, name: string, file: string][]} identities of the functions for which it is another
 * @property {number[]} nodes three numbers for each: its parent, its function and its own amount
 */
/**
 * @typedef {object} Point a function in one profile, or in a sum of several
 * @property {number} time
 * @property {number} last
 * @property {number} profiles
 * @property {number} seconds
 * @property {number} self
 * @property {number} total
 * @property {number} peak the total in one of the profiles was at least this
 * @property {number} all
 * @property {string} unit
 * @property {string} version
 */
/** @typedef {{points: Point[], matched: number, untimed: number, comments: string[]}} Series */
/** @typedef {{lines: {file: string, identityFile?: string, line: number, self: number, total: number}[]}} Lines */
/** @typedef {{version: string, time: number}} Release */
/** @typedef {{time: number, profiles: number, mean: number, max: number, maxTime: number}} Step */
/**
 * @typedef {{unit: string, from: number, to: number, step: number, points: Step[], releases: Release[], sums: Sums}}
 *   Timeline
 */
/** @typedef {{amount: number, replicas: number, trend: (number | null)[]}} Usage */
/** @typedef {{services: {namespace: string, service: string, cpu?: Usage, heap?: Usage}[]}} Fleet */
/**
 * @typedef {object} Cost
 * @property {string} name
 * @property {string} identityFile
 * @property {number} amount
 * @property {{namespace: string, service: string, amount: number}[]} services
 */
/** @typedef {{all: number, isSampled: boolean, functions: Cost[]}} Ranking */
/** @typedef {{low: number, high: number, outcome: "noise" | "moved" | "grew" | "shrank"}} Change */
/** @typedef {{function: string, file: string, selfInterval: Change, totalInterval: Change}} Compared */
/** @typedef {{allInterval: Change, functions: Compared[], notes: string[]} | {functions: undefined}} Comparison */
/** @typedef {{verdict: "regressed" | "improved" | "unchanged" | "undecided", summary: string, notes: string[]}} Judged */
/** @typedef {{version: string, first: number, last: number, base?: string, judged?: Judged}} JudgedRelease */

const REMEMBERED_REPLIES = 20;
const LONGEST_WAIT_SECONDS = 60;
/** @type {Map<string, Promise<any>>} */
const replies = new Map();

export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {string} key from `podprof ui`. It dies with that command, so every tab may have it. */
export function useSessionKey(key) {
  localStorage.setItem("podprof-key", key);
}

/** @param {string} token a cluster credential, so only this tab keeps it */
export function useToken(token) {
  sessionStorage.setItem("podprof-token", token);
}

/** @type {(name: string, parameters: View) => string} */
const address = (name, parameters) => `api/${name}?${encode(parameters)}`;

/**
 * @param {string} url
 * @param {"json" | "blob"} form
 */
async function request(url, form) {
  const token = sessionStorage.getItem("podprof-token") ?? localStorage.getItem("podprof-key");
  const signal = AbortSignal.timeout(1000 * LONGEST_WAIT_SECONDS);
  const giveUp = () => {
    const silence = signal.aborted ? `has not answered in ${LONGEST_WAIT_SECONDS} seconds` : "does not answer";
    throw new Refusal(0, `The collector ${silence}. If \`podprof ui\` opened this page, is it still running?`);
  };
  const reply = await fetch(url, { headers: token ? { Authorization: `Bearer ${token}` } : {}, signal }).catch(giveUp);
  if (reply.ok) return reply[form]().catch(giveUp);
  const isJson = reply.headers.get("Content-Type")?.includes("json");
  const message = isJson ? (await reply.json()).error?.message : await reply.text();
  // Only a sign-in proxy refuses with no reason, and it takes no token.
  if (!message && reply.status === 401) throw new Refusal(0, "Your session has ended. Reload the page to sign in.");
  throw new Refusal(reply.status, message || `The answer was HTTP status ${reply.status}.`);
}

/**
 * The same question gets the same object until `forget`, so that filters and zooms need no request.
 * @param {string} name
 * @param {View} parameters
 */
function ask(name, parameters) {
  const url = address(name, parameters);
  const reply = replies.get(url) ?? request(url, "json");
  replies.delete(url);
  replies.set(url, reply);
  reply.catch(() => replies.get(url) === reply && replies.delete(url));
  if (replies.size > REMEMBERED_REPLIES) replies.delete([...replies.keys()][0]);
  return reply;
}

export const forget = () => replies.clear();

/** @type {() => Promise<Status>} */
export const getStatus = () => ask("status", {});
/** @type {() => Promise<Service[]>} */
export const getServices = () => ask("services", {});
/** @type {(parameters: View) => Promise<Choices>} */
export const getChoices = (parameters) => ask("choices", parameters);
/** @type {(parameters: View) => Promise<Tree>} */
export const getTree = (parameters) => ask("tree", parameters);
/** @type {(parameters: View) => Promise<Series>} */
export const getHistory = (parameters) => ask("history", parameters);
/** @type {(parameters: View) => Promise<Lines>} */
export const getLines = (parameters) => ask("lines", parameters);
/** @type {(parameters: View) => Promise<Comparison>} */
export const getComparison = (parameters) => ask("comparison", parameters);
/** @type {(parameters: View) => Promise<{releases: JudgedRelease[]}>} */
export const getReleases = (parameters) => ask("releases", parameters);
/** @type {(parameters: View) => Promise<Timeline>} */
export const getTimeline = (parameters) => ask("timeline", parameters);
/** @type {(parameters: View) => Promise<Fleet>} */
export const getFleet = (parameters) => ask("fleet", parameters);
/** @type {(parameters: View) => Promise<Ranking>} */
export const getRanking = (parameters) => ask("fleet/functions", parameters);
/** @type {(parameters: View) => Promise<Blob>} */
export const getPprof = (parameters) => request(address("profile", parameters), "blob");
