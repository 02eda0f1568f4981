import type { Reply } from '../../pkg/source/replies.ts';
import type { Get, Reads } from '../../pkg/source/kubernetes/api.ts';

const path = (text: string) => Promise.resolve(text as never);

/** Each call of the library gives the path that it would request. */
const PATHS: Reads = {
  core: {
    readNamespace: ({ name }) => path(`/api/v1/namespaces/${name}`),
    readNode: ({ name }) => path(`/api/v1/nodes/${name}`),
    readNamespacedPod: ({ namespace, name }) => path(`/api/v1/namespaces/${namespace}/pods/${name}`),
    listPodForAllNamespaces: (query) =>
      path(`/api/v1/pods?fieldSelector=${query?.fieldSelector}${query?.resourceVersion ? '&resourceVersion=0' : ''}`),
  },
};

/** Stands in for the Kubernetes library, so that a test need not load it. */
export const readsFrom =
  (reply: (path: string) => Promise<Reply>): Get =>
  async (call) => {
    const { status, body } = await reply(String(await call(PATHS)));
    return { status, headers: {}, data: status === 200 ? JSON.parse(body) : undefined, complaint: body };
  };
