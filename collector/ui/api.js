// Asks the collector. docs/collector.md describes the replies.

/** @import {View} from "./view.js" */
/** @typedef {{namespace: string, service: string, types: Record<string, number>}} Service */
/** @typedef {{name: string, profiles: number, first: number, last: number}} Choice */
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
 * @property {string[]} comments
 * @property {[key: string, value: string][]} labels those of the samples, whether or not they were chosen
 * @property {[name: string, file: string][]} functions
 * @property {number[]} nodes three numbers for each: its parent, its function and its own amount
 */
/**
 * @typedef {{time: number, seconds: number, self: number, total: number, all: number, unit: string, version: string}}
 *   Point
 */
/** @typedef {{points: Point[], matched: number, untimed: number, comments: string[]}} Series */

const REMEMBERED_REPLIES = 8;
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

/**
 * @param {string} name
 * @param {View} parameters
 */
function address(name, parameters) {
  const query = new URLSearchParams();
  for (const [key, value] of Object.entries(parameters)) if (value !== undefined) query.set(key, value);
  return `api/${name}?${query}`;
}

/** @param {string} url */
async function request(url) {
  const token = sessionStorage.getItem("podprof-token") ?? localStorage.getItem("podprof-key");
  const reply = await fetch(url, { headers: token ? { Authorization: `Bearer ${token}` } : {} }).catch(() => {
    throw new Refusal(0, "The collector does not answer. If `podprof ui` opened this page, is it still running?");
  });
  if (reply.ok) return reply;
  const isJson = reply.headers.get("Content-Type")?.includes("json");
  throw new Refusal(reply.status, isJson ? (await reply.json()).error.message : await reply.text());
}

/**
 * The same question gets the same object until `forget`, so that filters and zooms need no request.
 * @param {string} name
 * @param {View} parameters
 */
function ask(name, parameters) {
  const url = address(name, parameters);
  const reply = replies.get(url) ?? request(url).then((response) => response.json());
  replies.delete(url);
  replies.set(url, reply);
  reply.catch(() => replies.delete(url));
  if (replies.size > REMEMBERED_REPLIES) replies.delete([...replies.keys()][0]);
  return reply;
}

export const forget = () => replies.clear();

/** @type {() => Promise<Service[]>} */
export const getServices = () => ask("services", {});
/** @type {(parameters: View) => Promise<Choices>} */
export const getChoices = (parameters) => ask("choices", parameters);
/** @type {(parameters: View) => Promise<Tree>} */
export const getTree = (parameters) => ask("tree", parameters);
/** @type {(parameters: View) => Promise<Series>} */
export const getHistory = (parameters) => ask("history", parameters);
/** @type {(parameters: View) => Promise<Blob>} */
export const getPprof = async (parameters) => (await request(address("profile", parameters))).blob();
