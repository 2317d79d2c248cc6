"use strict";(self.rspackChunkmmreport=self.rspackChunkmmreport||[]).push([[266],{646(r,e,t){var o=t(601),n=t.n(o),a=t(314),i=(t.n(a))()(n());i.push([r.id,`/* Every colour is one of JupyterLab's, so that any theme applies. */
.mmr-render,
.mmr-gallery {
  background: var(--jp-layout-color1);
  color: var(--jp-ui-font-color1);
  font-size: var(--jp-ui-font-size1);
  overflow: auto;
}
.mmr-render [hidden] {
  display: none;
}
.mmr-button,
.mmr-render input,
.mmr-render select {
  box-sizing: border-box;
  height: 28px;
  padding: 0 8px;
  border: 1px solid var(--jp-border-color1);
  border-radius: 4px;
  background: var(--jp-layout-color1);
  color: var(--jp-ui-font-color1);
  font: inherit;
}
.mmr-button {
  padding: 0 14px;
  cursor: pointer;
}
.mmr-button.mmr-primary {
  border-color: transparent;
  background: var(--jp-accept-color-normal, var(--jp-brand-color1));
  color: white;
}
:is(.mmr-render, .mmr-gallery, .mmr-result) :focus-visible {
  outline: 2px solid var(--jp-brand-color1);
  outline-offset: 1px;
}

/* The widgets hide the buttons that only this extension can serve. */
body .mmr-widget button[data-mmreport] {
  display: inline-block;
}

.mmr-render {
  display: flex;
  flex-direction: column;
}
.mmr-render form {
  padding: 10px 14px;
  border-bottom: 1px solid var(--jp-border-color2);
}
.mmr-render summary {
  cursor: pointer;
}
.mmr-parameters {
  margin-bottom: 10px;
}
.mmr-parameters summary {
  font-weight: 600;
}
.mmr-parameters > div {
  display: grid;
  grid-template-columns: max-content minmax(90px, 150px) 1fr;
  gap: 5px 10px;
  max-height: 55vh;
  padding: 8px 3px 3px;
  overflow: auto;
}
.mmr-parameters label {
  display: grid;
  grid-column: 1 / -1;
  grid-template-columns: subgrid;
  align-items: center;
}
.mmr-parameters span,
.mmr-status,
.mmr-gallery p {
  color: var(--jp-ui-font-color2);
}
.mmr-actions {
  display: flex;
  flex-wrap: wrap;
  gap: 8px;
  align-items: center;
}
.mmr-actions progress {
  accent-color: var(--jp-brand-color1);
}
.mmr-failure:not(:empty) {
  margin: 12px 14px;
  padding: 10px 14px;
  border-left: 3px solid var(--jp-error-color1);
  background: color-mix(in srgb, var(--jp-error-color1) 9%, transparent);
}
.mmr-failure p {
  margin: 0 0 8px;
  font-weight: 600;
  white-space: pre-wrap;
}
.mmr-failure pre {
  max-height: 30vh;
  margin: 6px 0;
  padding: 8px;
  overflow: auto;
  background: var(--jp-layout-color1);
  font-family: var(--jp-code-font-family);
}
.mmr-result {
  display: flex;
  flex: 1;
  min-height: 200px;
}
.mmr-preview {
  flex: 1;
  border: 0;
  background: white;
}
.lm-mod-override-cursor .mmr-preview {
  pointer-events: none;
}
.mmr-file {
  margin: 24px auto;
}
.mmr-file a {
  margin-left: 12px;
  color: var(--jp-content-link-color);
}

.mmr-gallery {
  padding: 24px max(32px, 50% - 520px);
}
.mmr-gallery h1 {
  margin-bottom: 0;
  font-weight: 400;
}
.mmr-gallery > div {
  display: grid;
  grid-template-columns: repeat(auto-fill, minmax(290px, 1fr));
  gap: 16px;
  margin-top: 24px;
}
.mmr-gallery article {
  display: flex;
  flex-direction: column;
  align-items: start;
  padding: 18px;
  border: 1px solid var(--jp-border-color2);
  border-radius: 8px;
}
.mmr-gallery h2 {
  margin: 0;
  font-size: var(--jp-ui-font-size2);
}
.mmr-gallery p {
  flex: 1;
  line-height: 1.5;
}
`,""]),t.d(e,{},{A:i})},314(r){r.exports=function(r){var e=[];return e.toString=function(){return this.map(function(e){var t="",o=void 0!==e[5];return e[4]&&(t+="@supports (".concat(e[4],") {")),e[2]&&(t+="@media ".concat(e[2]," {")),o&&(t+="@layer".concat(e[5].length>0?" ".concat(e[5]):""," {")),t+=r(e),o&&(t+="}"),e[2]&&(t+="}"),e[4]&&(t+="}"),t}).join("")},e.i=function(r,t,o,n,a){"string"==typeof r&&(r=[[null,r,void 0]]);var i={};if(o)for(var p=0;p<this.length;p++){var l=this[p][0];null!=l&&(i[l]=!0)}for(var m=0;m<r.length;m++){var s=[].concat(r[m]);o&&i[s[0]]||(void 0!==a&&(void 0===s[5]||(s[1]="@layer".concat(s[5].length>0?" ".concat(s[5]):""," {").concat(s[1],"}")),s[5]=a),t&&(s[2]&&(s[1]="@media ".concat(s[2]," {").concat(s[1],"}")),s[2]=t),n&&(s[4]?(s[1]="@supports (".concat(s[4],") {").concat(s[1],"}"),s[4]=n):s[4]="".concat(n)),e.push(s))}},e}},601(r){r.exports=function(r){return r[1]}},665(r,e,t){t.r(e);var o=t(72),n=t.n(o),a=t(825),i=t.n(a),p=t(659),l=t.n(p),m=t(56),s=t.n(m),c=t(540),d=t.n(c),u=t(113),f=t.n(u),v=t(646),g={};g.styleTagTransform=f(),g.setAttributes=s(),g.insert=l().bind(null,"head"),g.domAPI=i(),g.insertStyleElement=d(),n()(v.A,g);let x=v.A&&v.A.locals?v.A.locals:void 0;t.d(e,{},{default:x})},72(r){var e=[];function t(r){for(var t=-1,o=0;o<e.length;o++)if(e[o].identifier===r){t=o;break}return t}function o(r,o){for(var n={},a=[],i=0;i<r.length;i++){var p=r[i],l=o.base?p[0]+o.base:p[0],m=n[l]||0,s="".concat(l," ").concat(m);n[l]=m+1;var c=t(s),d={css:p[1],media:p[2],sourceMap:p[3],supports:p[4],layer:p[5]};if(-1!==c)e[c].references++,e[c].updater(d);else{var u=function(r,e){var t=e.domAPI(e);return t.update(r),function(e){e?(e.css!==r.css||e.media!==r.media||e.sourceMap!==r.sourceMap||e.supports!==r.supports||e.layer!==r.layer)&&t.update(r=e):t.remove()}}(d,o);o.byIndex=i,e.splice(i,0,{identifier:s,updater:u,references:1})}a.push(s)}return a}r.exports=function(r,n){var a=o(r=r||[],n=n||{});return function(r){r=r||[];for(var i=0;i<a.length;i++){var p=t(a[i]);e[p].references--}for(var l=o(r,n),m=0;m<a.length;m++){var s=t(a[m]);0===e[s].references&&(e[s].updater(),e.splice(s,1))}a=l}}},659(r){var e={};r.exports=function(r,t){var o=function(r){if(void 0===e[r]){var t=document.querySelector(r);if(window.HTMLIFrameElement&&t instanceof window.HTMLIFrameElement)try{t=t.contentDocument.head}catch(r){t=null}e[r]=t}return e[r]}(r);if(!o)throw Error("Couldn't find a style target. This probably means that the value for the 'insert' parameter is invalid.");o.appendChild(t)}},540(r){r.exports=function(r){var e=document.createElement("style");return r.setAttributes(e,r.attributes),r.insert(e,r.options),e}},56(r,e,t){r.exports=function(r){var e=t.nc;e&&r.setAttribute("nonce",e)}},825(r){r.exports=function(r){if("u"<typeof document)return{update:function(){},remove:function(){}};var e=r.insertStyleElement(r);return{update:function(t){var o,n,a;o="",t.supports&&(o+="@supports (".concat(t.supports,") {")),t.media&&(o+="@media ".concat(t.media," {")),(n=void 0!==t.layer)&&(o+="@layer".concat(t.layer.length>0?" ".concat(t.layer):""," {")),o+=t.css,n&&(o+="}"),t.media&&(o+="}"),t.supports&&(o+="}"),(a=t.sourceMap)&&"u">typeof btoa&&(o+="\n/*# sourceMappingURL=data:application/json;base64,".concat(btoa(unescape(encodeURIComponent(JSON.stringify(a))))," */")),r.styleTagTransform(o,e,r.options)},remove:function(){var r;null===(r=e).parentNode||r.parentNode.removeChild(r)}}}},113(r){r.exports=function(r,e){if(e.styleSheet)e.styleSheet.cssText=r;else{for(;e.firstChild;)e.removeChild(e.firstChild);e.appendChild(document.createTextNode(r))}}}}]);