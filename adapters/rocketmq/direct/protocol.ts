/** The requests of RocketMQ's remoting protocol: the code of each, and what it does, for error messages. */
export const requests = {
  pull: [11, 'read'],
  groupOffset: [14, "read a group's position on"],
  setGroupOffset: [15, "store a group's position on"],
  putTopic: [17, 'create or change'],
  brokerConfig: [26, "read the broker's settings"],
  brokerStatus: [28, "read the broker's status"],
  offsetAt: [29, 'find a time in'],
  endOffset: [30, 'find the end of'],
  startOffset: [31, 'find the start of'],
  heartbeat: [34, 'register this client'],
  endTransaction: [37, 'settle a half message of'],
  members: [38, "list a group's members"],
  lock: [41, 'take a lock'],
  unlock: [42, 'release a lock'],
  putValue: [100, 'store a setting on the name server'],
  getValue: [101, 'read a setting from the name server'],
  deleteValue: [102, 'delete a setting from the name server'],
  route: [105, 'find the brokers of'],
  cluster: [106, 'list the brokers'],
  putGroup: [200, 'create a group'],
  groups: [201, 'list the groups'],
  topics: [206, 'list the topics'],
  deleteGroup: [207, 'delete a group'],
  deleteTopic: [215, 'delete'],
  deleteRoute: [216, 'delete the route of'],
  values: [219, 'list settings on the name server'],
  resetOffset: [222, "reset a group's position on"],
  systemTopics: [305, "list the broker's own topics"],
  send: [310, 'store a half message'],
  sendBatch: [320, 'store messages'],
  topicConfig: [351, 'describe'],
  groupConfig: [352, 'describe a group'],
  pop: [200050, 'take messages from'],
  ack: [200151, 'acknowledge messages'],
} as const;

export type RequestName = keyof typeof requests;

/** What a broker sends unasked. */
export const Notice = { checkTransaction: 39, membersChanged: 40 } as const;

/** The reply codes that are answers rather than errors, where a caller expects them. */
export const Status = {
  ok: 0,
  systemError: 1,
  noTopic: 17,
  nothingToPull: 19,
  pullAgain: 20,
  offsetMoved: 21,
  notFound: 22,
  noGroup: 26,
  nothingToPop: 210,
} as const;
